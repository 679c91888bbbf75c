#pragma once

#include <cstdint>

#include "core/canvas.hpp"
#include "vision/draw/typesetter.hpp"

namespace framejet::draw {

struct Color {
  std::uint8_t red = 0;
  std::uint8_t green = 0;
  std::uint8_t blue = 0;

  bool operator==(const Color&) const = default;
};

/// Whole pixels. The right and the bottom are just outside.
struct Rect {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;
};

// What lies outside the canvas is left out.

/// On 4:2:0 its edges are sharp if they are even.
void fill_rect(const Canvas& canvas, const Rect& rect, Color color);
/// The lines lie inside `rect`.
void outline_rect(const Canvas& canvas, const Rect& rect, int thickness, Color color);
/// (x, y) is the start of the baseline.
void draw_text(const Canvas& canvas, const TextMask& text, int x, int y, Color color);

}  // namespace framejet::draw
