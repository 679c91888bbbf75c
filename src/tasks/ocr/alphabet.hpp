#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace framejet {

using Alphabet = std::vector<std::string>;

/// The characters of a text with one on each line, or with all on one line. A space may be a
/// character or an accident, so there are two readings, of which a model's count of classes picks
/// one: first with the spaces that may count, and then without.
std::vector<Alphabet> parse_alphabets(std::string_view text);

/// Whether `entry` is a way to write CTC's blank, such as "<blank>".
bool names_blank(std::string_view entry);

/// Whether `entry` is longer than a character, and no blank.
bool is_word(std::string_view entry);

}  // namespace framejet
