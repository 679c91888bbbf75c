#pragma once

// String helpers. They ignore the locale, which a host program may have set.

#include <charconv>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace framejet {

std::string ascii_lower(std::string_view text);

/// Keeps empty parts: "a,,b" has three parts, and "" has one.
std::vector<std::string_view> split(std::string_view text, char separator);
/// Splits UTF-8 text into code points.
std::vector<std::string> split_characters(std::string_view text);

template <typename Items, typename Spell = std::identity>
std::string join(const Items& items, std::string_view separator, Spell spell = {}) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    text += std::invoke(spell, item);
    before = separator;
  }
  return text;
}

/// Replacements are not searched again.
std::string replace_all(std::string text, std::string_view from, std::string_view to);

/// Returns nothing unless all of `text` is one integer that fits the type.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, base);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

/// The Levenshtein distance, ignoring ASCII case.
std::size_t edit_distance(std::string_view a, std::string_view b);

}  // namespace framejet
