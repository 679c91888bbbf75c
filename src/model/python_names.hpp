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

}  // namespace framejet
