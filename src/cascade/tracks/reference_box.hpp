#pragma once

#include "base/geometry.hpp"
#include "tracking/frame_edges.hpp"

namespace framejet {

/// A parent's box, relative to which its children and keypoints are remembered.
struct ReferenceBox {
  ReferenceBox() = default;
  ReferenceBox(const Box& its_box, Size frame) : box(its_box), clipped_sides(its_box, frame) {}

  Box box;
  ClippedSides clipped_sides;
};

/// Maps points on an object from one of its boxes to another. A side on the frame's edge is not the
/// object's real side, so points then keep their distance from the opposite side.
class BoxMotion {
 public:
  BoxMotion(const ReferenceBox& from, const ReferenceBox& to);

  Point operator()(Point point) const {
    return {x_(static_cast<float>(point.x)), y_(static_cast<float>(point.y))};
  }

 private:
  struct Axis {
    float operator()(float value) const { return to + (value - from) * scale; }

    float from = 0;
    float to = 0;
    float scale = 1;
  };

  Axis x_;
  Axis y_;
};

}  // namespace framejet
