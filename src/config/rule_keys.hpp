#pragma once

#include <vector>

#include "config/yaml_node.hpp"
#include "framejet/rules.hpp"

namespace framejet {

/// Changes what `mapping` has keys for. Throws YamlError.
void read_rule(const YamlNode& mapping, RuleConfig& rule);

// These throw ConfigError.
std::vector<Position> read_positions(const YamlNode& list);
Anchor read_anchor(const YamlNode& word);

}  // namespace framejet
