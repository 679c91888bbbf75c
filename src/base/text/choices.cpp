#include "base/text/choices.hpp"

#include <algorithm>

#include "base/text/strings.hpp"
#include "framejet/error.hpp"

namespace framejet {

std::string list_choices(std::span<const std::string_view> words) {
  return words.size() < 2
             ? join(words, "")
             : fmt::format("{} or {}", join(words.first(words.size() - 1), ", "), words.back());
}

int choose_word(std::string_view what, std::string_view word,
                std::span<const std::string_view> words) {
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) {
    throw ConfigError("unknown {} '{}': use {}", what, word, list_choices(words));
  }
  return static_cast<int>(found - words.begin());
}

}  // namespace framejet
