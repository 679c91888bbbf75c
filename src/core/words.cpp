#include "core/words.hpp"

#include <string>

#include "framejet/error.hpp"

namespace framejet {

int choose_word(std::string_view what, std::string_view word,
                std::span<const std::string_view> words) {
  std::string choices;
  for (int i = 0; i < std::ssize(words); ++i) {
    if (words[i] == word) {
      return i;
    }
    choices += i == 0 ? "" : (i + 1 == std::ssize(words) ? " or " : ", ");
    choices += words[i];
  }
  throw ConfigError("unknown {} '{}': use {}", what, word, choices);
}

}  // namespace framejet
