#pragma once

#include "analytics/rule_evaluator.hpp"
#include "cascade/stage_tree.hpp"

namespace framejet {

/// Resolves a rule's stage and class names. Throws a ConfigError if the rule could never fire.
Rule resolve_rule(const RuleConfig& config, const StageTree& tree);

}  // namespace framejet
