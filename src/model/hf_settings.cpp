#include "model/hf_settings.hpp"

#include <algorithm>
#include <sstream>

#include "base/log.hpp"
#include "base/text/strings.hpp"
#include "framejet/error.hpp"
#include "model/builder/network_config.hpp"
#include "model/input_shapes.hpp"
#include "model/model_folder.hpp"
#include "model/processor_config.hpp"
#include "model/python_names.hpp"

namespace framejet {
namespace {

// In the order of Fit.
constexpr std::string_view kStoredFits[] = {"letterbox", "top-left", "stretch", "center-crop",
                                            "full-height"};

HfSettings read_json_files(const ModelFolder& folder, bool wants_class_names) {
  const std::string network = "config.json";
  const std::string processor = "preprocessor_config.json";
  const std::map<std::string, std::string> paths = folder.find(std::array{network, processor});
  HfSettings settings;
  if (paths.contains(processor)) {
    log::debug("reading {}", paths.at(processor));
    settings = read_processor_config(paths.at(processor));
  } else if (paths.contains(network)) {
    try {
      settings = read_timm_config(paths.at(network));
    } catch (const Error& error) {  // The stage then warns that its preprocessing is a guess.
      log::debug("taking no preprocessing from beside the model: {}", error.what());
    }
  }
  if (paths.contains(network) && wants_class_names) {
    try {
      settings.class_names = NetworkConfig(paths.at(network)).class_names();
    } catch (const Error& error) {
      log::warning("taking no class names from beside the model: {}", error.what());
    }
  }
  return settings;
}

/// Calls `visit(key, setting)` for each numeric setting.
void for_each_number(auto& settings, auto visit) {
  visit("preprocess.scale", settings.preprocess.scale);
  visit("preprocess.mean", settings.preprocess.mean);
  visit("preprocess.std", settings.preprocess.std);
  visit("preprocess.pad", settings.preprocess.pad);
  visit("preprocess.zoom", settings.zoom);
}

std::span<float> as_floats(float& number) { return {&number, 1}; }
std::span<float> as_floats(std::span<float> numbers) { return numbers; }

}  // namespace

HfSettings read_hf_settings(const ModelFolder* folder, const ModelMetadata& metadata) {
  HfSettings settings =
      folder != nullptr ? read_json_files(*folder, !metadata.contains("names")) : HfSettings();
  PreprocessOptions& preprocess = settings.preprocess;
  for_each_number(settings, [&](const char* key, auto& value) {
    if (!metadata.contains(key) || metadata.at(key).empty()) {
      return;
    }
    std::istringstream text(metadata.at(key));
    text.imbue(std::locale::classic());
    const std::span<float> numbers = as_floats(value.emplace());
    if (std::ranges::any_of(numbers, [&](float& number) { return !(text >> number); })) {
      settings.error = fmt::format("'{}' in its metadata must be {} numbers", key, numbers.size());
    }
  });
  if (preprocess.scale && !preprocess.color) {
    preprocess.color = ColorOrder::kRgb;
  }
  for (const auto& [key, text] : metadata) {
    if (key == "id2label") {
      settings.class_names = parse_metadata_names(key, text);
    } else if (key == "imgsz") {
      preprocess.size = parse_image_size(text);
    } else if (key == "preprocess.file") {
      settings.preprocess_file = text;
    } else if (key == "preprocess.color" && text == "bgr") {
      preprocess.color = ColorOrder::kBgr;
    } else if (const auto* fit = std::ranges::find(kStoredFits, text);
               key == "preprocess.fit" && fit != std::end(kStoredFits)) {
      preprocess.fit = static_cast<Fit>(fit - kStoredFits);
    }
  }
  return settings;
}

ModelMetadata store_hf_settings(const HfSettings& settings, ModelMetadata metadata) {
  const PreprocessOptions& preprocess = settings.preprocess;
  for_each_number(settings, [&](const char* key, auto value) {
    if (value) {
      metadata.emplace(key,
                       join(as_floats(*value), " ", [](float x) { return fmt::format("{}", x); }));
    }
  });
  if (!settings.class_names.empty()) {
    metadata.emplace("id2label", format_python_names(settings.class_names));
  }
  if (const std::optional<Size> size = preprocess.size) {
    metadata.emplace("imgsz", fmt::format("[{}, {}]", size->height, size->width));
  }
  if (!settings.preprocess_file.empty()) {
    metadata.emplace("preprocess.file", settings.preprocess_file);
  }
  if (preprocess.color == ColorOrder::kBgr) {
    metadata.emplace("preprocess.color", "bgr");
  }
  if (preprocess.fit) {
    metadata.emplace("preprocess.fit", kStoredFits[static_cast<int>(*preprocess.fit)]);
  }
  return metadata;
}

}  // namespace framejet
