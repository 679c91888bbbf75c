#pragma once

#include "model/hf_settings.hpp"

namespace framejet {

/// Reads the preprocessing from transformers' preprocessor_config.json. Errors start with the path.
HfSettings read_processor_config(const std::string& path);

/// Reads the preprocessing from `pretrained_cfg` in timm's config.json, if the file has that key.
HfSettings read_timm_config(const std::string& path);

}  // namespace framejet
