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

struct TextRuns {
  std::vector<std::uint32_t> characters;  ///< In logical (reading) order.
  std::vector<TextRun> runs;              ///< In visual order, left to right.
};

inline constexpr int kMaxLineCharacters = 64;

/// Accepts any bytes: invalid UTF-8 becomes U+FFFD, control characters become spaces, and long text
/// ends in an ellipsis. `fonts` must not be empty.
TextRuns split_into_runs(std::string_view text, const FontList& fonts);

}  // namespace framejet::draw
