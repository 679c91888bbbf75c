#pragma once

#include "config/yaml_node.hpp"
#include "framejet/config.hpp"

namespace framejet {

/// Changes what `mapping` has keys for. Throws YamlError.
void read_source(const YamlNode& mapping, SourceConfig& source);

}  // namespace framejet
