#pragma once

#include <map>
#include <string>

namespace framejet {

/// How transformers would prepare a picture by the preprocessor_config.json at `path`, as the
/// metadata that companions.hpp lists. Throws a ModelError that starts with the path.
std::map<std::string, std::string> read_processor_config(const std::string& path);

/// The same for `pretrained_cfg` in the config.json of a timm model. It is empty for any other
/// file.
std::map<std::string, std::string> read_timm_config(const std::string& path);

}  // namespace framejet
