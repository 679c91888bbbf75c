#pragma once

#include "config/yaml_node.hpp"
#include "framejet/config.hpp"

namespace framejet {

/// Reads the keys of one output. Throws YamlError.
void read_output(const YamlNode& mapping, OutputConfig& output);

}  // namespace framejet
