#pragma once

#include <span>
#include <string>
#include <string_view>

namespace framejet {

/// "a, b or c"
std::string list_choices(std::span<const std::string_view> words);

/// The position of `word` in `words`. Otherwise throws a ConfigError that calls it a `what` and
/// lists the choices.
int choose_word(std::string_view what, std::string_view word,
                std::span<const std::string_view> words);

/// The same, for an enumeration whose values count from 0 in the order of `words`.
template <typename Enum>
Enum choose(std::string_view what, std::string_view word, std::span<const std::string_view> words) {
  return static_cast<Enum>(choose_word(what, word, words));
}

}  // namespace framejet
