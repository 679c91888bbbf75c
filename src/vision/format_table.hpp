#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "vision/formats.hpp"

namespace framejet {

/// What is known of a model before its format is.
struct FormatEvidence {
  const ModelDescription& model;
  Size input;
  int model_names = 0;   ///< How many classes its metadata names.
  int names = 0;         ///< The same, or else how many the user's labels name.
  int config_names = 0;  ///< How many a config.json beside it names.

  /// Empty if the metadata has no such key.
  std::string_view metadata(const std::string& key) const;
};

struct Format {
  std::string_view name;
  Preprocessing (*preprocessing)(const FormatEvidence& evidence, const boxes::Head& head);
  std::string_view outputs;  ///< For messages.
  /// How to decode the outputs, if they have this format's shapes.
  std::optional<boxes::Head> (*read_head)(const FormatEvidence& evidence);
  /// Whether a model that fits can be nothing else.
  bool (*is_certain)(const FormatEvidence& evidence, const boxes::Head& head);
  /// The value of a further input, if the format knows one like it.
  std::optional<Tensor> (*feed)(const TensorInfo& input, Size picture) = nullptr;
  /// Whether Hugging Face's files beside a model count. A YOLO may just share a folder with them.
  bool has_companions = false;
};

std::span<const Format> all_formats();

}  // namespace framejet
