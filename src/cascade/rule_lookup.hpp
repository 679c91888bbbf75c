#pragma once

#include "analytics/rule_evaluator.hpp"
#include "cascade/stage_tree.hpp"

namespace framejet {

/// Throws a ConfigError that names the rule, if it could never hold as it is written.
Rule resolve_rule(const RuleConfig& config, const StageTree& tree);

}  // namespace framejet
