#include "model/companions.hpp"

#include <array>

#include "base/log.hpp"
#include "base/text/text_file.hpp"
#include "framejet/error.hpp"
#include "model/builder/network_config.hpp"
#include "model/processor_config.hpp"

namespace framejet {
namespace {

using Metadata = std::map<std::string, std::string>;

constexpr std::int64_t kMaxCompanionBytes = 16 << 20;

void add_class_names(const std::string& path, Metadata& metadata) {
  try {
    const std::string names = NetworkConfig(read_text_file(path, kMaxCompanionBytes)).class_names();
    if (!names.empty()) {
      metadata.emplace("id2label", names);
    }
  } catch (const Error& error) {
    log::warning("taking no class names from beside the model: {}", error.what());
  }
}

void add_timm_preprocessing(const std::string& path, Metadata& metadata) {
  try {
    metadata.merge(read_timm_config(path));
  } catch (const Error& error) {  // The stage then warns that its preprocessing is a guess.
    log::debug("taking no preprocessing from beside the model: {}", error.what());
  }
}

}  // namespace

void add_companions(const ModelFolder& folder, Metadata& metadata) {
  const std::string network = "config.json";
  const std::string processor = "preprocessor_config.json";
  const Metadata paths = folder.find(std::array{network, processor});
  if (paths.contains(network) && !metadata.contains("names")) {
    add_class_names(paths.at(network), metadata);
  }
  if (paths.contains(processor)) {
    log::debug("reading {}", paths.at(processor));
    metadata.merge(read_processor_config(paths.at(processor)));
  } else if (paths.contains(network)) {
    add_timm_preprocessing(paths.at(network), metadata);
  }
}

}  // namespace framejet
