#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace framejet {

inline constexpr int kMaxClasses = 1 << 16;

/// Reads class names from a Python literal: `{0: 'cat', 1: "dog's bowl"}` or `['cat', 'dog']`, and
/// so from JSON too. A number that the dictionary skips gets an empty name. Returns nothing for any
/// other text.
std::optional<std::vector<std::string>> parse_python_names(std::string_view text);
/// parse_python_names for a metadata entry. Warns, and returns no names, if that is malformed.
std::vector<std::string> parse_metadata_names(std::string_view key, std::string_view text);

/// Writes class names as a Python dictionary, as Ultralytics does in ONNX metadata.
std::string format_python_names(const std::vector<std::string>& names);

}  // namespace framejet
