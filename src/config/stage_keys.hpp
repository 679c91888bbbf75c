#pragma once

#include "config/yaml_node.hpp"
#include "framejet/config.hpp"

namespace framejet {

/// Changes what `mapping` has keys for. Throws YamlError.
void read_stage(const YamlNode& mapping, StageConfig& stage);

}  // namespace framejet
