#pragma once

#include <string>
#include <string_view>

#include "framejet/config.hpp"

// The keys of a pipeline file, in YAML or JSON that a program has made. `${NAME}` stays as it is,
// and paths are taken from the working folder.

namespace framejet {

/// Throws a ConfigError that begins with the line: "line 3: ".
PipelineConfig parse_pipeline(const std::string& yaml);

/// As `apply_setting` for "PATH=VALUE", but the value is always YAML. Throws ConfigError.
void set_key(PipelineConfig& config, std::string_view path, const std::string& yaml);

}  // namespace framejet
