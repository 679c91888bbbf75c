#pragma once

#include <optional>

#include "draw/shapes.hpp"
#include "framejet/rules.hpp"

namespace framejet::draw {

inline constexpr Color kDark{12, 12, 16};
inline constexpr Color kWhite{255, 255, 255};

/// A frame as a canvas shows it: where its points lie, and lengths in pixels that suit it.
struct View {
  View(const Canvas& shown_on, Size frame_size, const Box& frame_area);

  int snap(double length) const;
  /// What lies beyond the frame comes to its edge.
  PointF project(Position position) const;
  PointF project(float x, float y) const;
  /// The visible part.
  std::optional<Rect> project(const Box& box) const;

  Canvas canvas;
  Size frame;
  Box area;
  int chroma_step;  ///< Edges lie on the grid of the colour samples, so that they do not bleed.
  int font_size;
  int line;
};

}  // namespace framejet::draw
