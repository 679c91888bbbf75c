#pragma once

#include <optional>

#include "draw/shapes.hpp"
#include "framejet/rules.hpp"

namespace framejet::draw {

inline constexpr Color kDark{12, 12, 16};
inline constexpr Color kWhite{255, 255, 255};

/// Maps a frame's coordinates onto `area` of a canvas, and scales text and lines to the canvas.
struct View {
  View(const Canvas& shown_on, Size frame_size, const Box& frame_area);

  int snap(double length) const;
  /// Points outside the frame are clamped to its edge.
  PointF project(Position position) const;
  PointF project(float x, float y) const;
  /// Empty if no part of the box is visible.
  std::optional<Rect> project(const Box& box) const;

  Canvas canvas;
  Size frame;
  Box area;
  int chroma_step;  ///< Edges snap to this many pixels, so that subsampled colour does not bleed.
  int font_size;
  int line;
};

}  // namespace framejet::draw
