#pragma once

#include "analytics/rule_watch.hpp"
#include "cascade/stage_tree.hpp"

namespace framejet {

/// Throws a ConfigError that names the rule, if it could never hold as it is written.
Rule look_up(const RuleConfig& config, const StageTree& tree);

}  // namespace framejet
