#pragma once

#include <span>
#include <string>
#include <string_view>

namespace framejet {

/// Formats a list as "a, b or c".
std::string list_choices(std::span<const std::string_view> words);

/// Returns the index of `word`, or throws a ConfigError that lists the choices for `what`.
int choose_word(std::string_view what, std::string_view word,
                std::span<const std::string_view> words);

/// Like choose_word, for an enum whose values count from 0 in the order of `words`.
template <typename Enum>
Enum choose(std::string_view what, std::string_view word, std::span<const std::string_view> words) {
  return static_cast<Enum>(choose_word(what, word, words));
}

}  // namespace framejet
