#pragma once

#include <map>
#include <string>
#include <vector>

#include "framejet/preprocess.hpp"

namespace framejet {

class ModelFolder;

/// ONNX's metadata_props.
using ModelMetadata = std::map<std::string, std::string>;

/// What Hugging Face's config.json and preprocessor_config.json say about the model beside them.
struct HfSettings {
  std::vector<std::string> class_names;      ///< From `id2label`.
  PreprocessOptions preprocess;              ///< The model's own `imgsz` overrides the size.
  std::optional<std::array<float, 2>> zoom;  ///< Resized size over cropped size: width, height.
  std::string preprocess_file;               ///< The name of the file that gave `preprocess`.
  /// Describes a malformed stored value. It is an error only for a stage that uses these settings.
  std::string error;
};

/// Reads the JSON files in `folder`, unless that is null, and overrides them with the values stored
/// in `metadata`. A bad preprocessor_config.json is a ModelError. A bad config.json is only a
/// warning, since it may belong to another program.
HfSettings read_hf_settings(const ModelFolder* folder, const ModelMetadata& metadata);

/// Adds `settings` to `metadata`, for an engine or ONNX file that must work without the JSON files.
/// Existing entries stay. The keys are part of the engine file format.
ModelMetadata store_hf_settings(const HfSettings& settings, ModelMetadata metadata);

}  // namespace framejet
