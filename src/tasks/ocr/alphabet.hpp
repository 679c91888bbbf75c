#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace framejet {

using Alphabet = std::vector<std::string>;

/// Parses a file with one character on each line, or all on one line. White space may be a
/// character or an accident, so this returns two candidates, with it and without. The model's count
/// of classes picks one.
std::vector<Alphabet> parse_alphabets(std::string_view text);

/// Whether `entry` is a way to write CTC's blank, such as "<blank>".
bool names_blank(std::string_view entry);

/// Whether `entry` is longer than a character, and no blank.
bool is_word(std::string_view entry);

}  // namespace framejet
