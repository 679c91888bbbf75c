#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "draw/fonts.hpp"

namespace framejet::draw {

/// Characters that are shaped together: of one font, one script and one direction.
struct TextRun {
  int begin = 0;
  int end = 0;
  int font = 0;
  std::uint32_t script = 0;  ///< An hb_script_t.
  bool right_to_left = false;
};

/// One line of text.
struct TextRuns {
  std::vector<std::uint32_t> characters;  ///< In the order in which they are read.
  std::vector<TextRun> runs;              ///< From left to right.
};

inline constexpr int kMaxLineCharacters = 64;

/// Takes any bytes: what is not UTF-8 becomes U+FFFD, control characters become spaces, and a long
/// text ends in an ellipsis. `fonts` must not be empty.
TextRuns split_into_runs(std::string_view text, const FontList& fonts);

}  // namespace framejet::draw
