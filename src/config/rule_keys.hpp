#pragma once

#include "config/key_table.hpp"

namespace framejet {

inline void read_rule(const YamlNode& node, RuleConfig& rule) { kRuleKeys.read(node, rule); }

}  // namespace framejet
