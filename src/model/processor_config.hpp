#pragma once

#include <map>
#include <string>

namespace framejet {

/// Reads the preprocessing from transformers' preprocessor_config.json. Errors start with the path.
std::map<std::string, std::string> read_processor_config(const std::string& path);

/// Reads the preprocessing from `pretrained_cfg` in timm's config.json, if the file has that key.
std::map<std::string, std::string> read_timm_config(const std::string& path);

}  // namespace framejet
