#include "tasks/ocr/alphabet.hpp"

#include <algorithm>

#include "base/text/strings.hpp"
#include "tasks/labels/labels.hpp"

namespace framejet {
namespace {

/// "a,b,c" and "a b c" have three characters, as "abc" has.
Alphabet characters_on_line(std::string_view line) {
  Alphabet all = split_characters(line);
  Alphabet listed;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (i % 2 == 0) {
      listed.push_back(all[i]);
    } else if (all[i] != all[1] || all[i].find_first_of(",; \t") != 0) {
      return all;
    }
  }
  return listed.size() > 2 ? listed : all;
}

bool is_one_character(std::string_view entry) { return split_characters(entry).size() == 1; }

/// The character meant by a line of white space: a non-ASCII space if it has one, or else " ".
std::string space_on_line(std::string_view line) {
  const std::size_t wide = line.find_first_not_of(" \t");
  return wide == std::string_view::npos ? " " : split_characters(line.substr(wide))[0];
}

}  // namespace

std::vector<Alphabet> parse_alphabets(std::string_view text) {
  Alphabet with_spaces;
  Alphabet without;
  std::string_view last_line;
  for (const std::string_view line : split(text, '\n')) {
    if (const std::string_view entry = without_outer_space(line); !entry.empty()) {
      with_spaces.emplace_back(entry);
      without.emplace_back(entry);
      last_line = line;
    } else if (!line.empty()) {
      with_spaces.push_back(space_on_line(line));
    }
  }
  if (without.size() == 1) {
    return {characters_on_line(last_line), characters_on_line(without[0])};
  }
  return {with_spaces, without};
}

bool names_blank(std::string_view entry) {
  std::string word = ascii_lower(entry);
  std::erase_if(word,
                [](char c) { return std::string_view("<>[]_").find(c) != std::string_view::npos; });
  return word == "blank" || word == "ctcblank" || word == "blk" || word == "pad";
}

bool is_word(std::string_view entry) { return !is_one_character(entry) && !names_blank(entry); }

}  // namespace framejet
