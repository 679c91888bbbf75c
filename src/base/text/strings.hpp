#pragma once

// Small work on strings. None of it heeds the locale, which a host program may have set.

#include <charconv>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/url.hpp"

namespace framejet {

std::string ascii_lower(std::string_view text);

/// What lies between the separators, even if that is nothing: "a,,b" has three parts, and "" one.
std::vector<std::string_view> split(std::string_view text, char separator);
/// Of UTF-8.
std::vector<std::string> split_characters(std::string_view text);

/// `spell(item)` for each of `items`, with `separator` between them.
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

/// What is put in is not searched again.
std::string replace_all(std::string text, std::string_view from, std::string_view to);

/// Empty unless all of `text` is one number that fits.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, base);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

/// Levenshtein's distance, with ASCII capitals equal to small letters.
std::size_t edit_distance(std::string_view a, std::string_view b);

}  // namespace framejet
