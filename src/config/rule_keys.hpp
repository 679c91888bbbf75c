#pragma once

#include <vector>

#include "config/setting.hpp"
#include "framejet/rules.hpp"

namespace framejet {

/// Changes what `mapping` has keys for. Throws SettingError.
void read_rule(const Setting& mapping, RuleConfig& rule);

// These throw ConfigError.
std::vector<Position> read_positions(const Setting& list);
Anchor read_anchor(const Setting& word);

}  // namespace framejet
