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
  int model_names = 0;  ///< How many classes its metadata names.
  int names = 0;        ///< The same, or else how many the user's labels name.

  /// Empty if the metadata has no such key.
  std::string_view metadata(const std::string& key) const;
};

struct Format {
  std::string_view name;
  Preprocessing preprocessing;
  std::string_view outputs;  ///< For messages.
  /// How to decode the outputs, if they have this format's shapes.
  std::optional<boxes::Head> (*read_head)(const FormatEvidence& evidence);
  /// Whether a model that fits can be nothing else.
  bool (*is_certain)(const FormatEvidence& evidence, const boxes::Head& head);
};

std::span<const Format> all_formats();

}  // namespace framejet
