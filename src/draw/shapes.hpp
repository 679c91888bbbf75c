#pragma once

#include <cstdint>
#include <span>

#include "base/canvas.hpp"
#include "draw/typesetter.hpp"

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

/// In pixels of the canvas, whose first pixel has its centre at (0.5, 0.5).
struct PointF {
  float x = 0;
  float y = 0;
};

struct Pen {
  Color color;
  float radius = 1;
  /// Below 1 its strokes have no round ends, which would show where two of them meet.
  float opacity = 1;
};

// What lies outside the canvas is left out.

/// On 4:2:0 its edges are sharp if they are even.
void fill_rect(const Canvas& canvas, const Rect& rect, Color color);
/// The lines lie inside `rect`.
void outline_rect(const Canvas& canvas, const Rect& rect, int thickness, Color color);
/// The same, with gaps as long as its dashes.
void dash_rect(const Canvas& canvas, const Rect& rect, int thickness, Color color);
/// With smooth edges. From a point to itself, it is a dot.
void stroke(const Canvas& canvas, PointF from, PointF to, const Pen& pen);
void stroke_path(const Canvas& canvas, std::span<const PointF> points, bool is_closed,
                 const Pen& pen);
/// Its edges are not smooth: an outline is meant to cover them.
void tint_polygon(const Canvas& canvas, std::span<const PointF> corners, Color color,
                  float opacity);
/// (x, y) is the start of the baseline.
void draw_text(const Canvas& canvas, const TextMask& text, int x, int y, Color color);

}  // namespace framejet::draw
