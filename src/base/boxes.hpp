#pragma once

#include <algorithm>
#include <cmath>

#include "framejet/preprocess.hpp"
#include "framejet/results.hpp"

namespace framejet {

/// False with a NaN.
inline bool has_area(const Box& box) { return box.width() > 0 && box.height() > 0; }
inline float area_of(const Box& box) { return has_area(box) ? box.width() * box.height() : 0; }

/// It has no area if they do not meet.
inline Box intersection(const Box& a, const Box& b) {
  return {std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)};
}

/// Intersection over union.
inline float iou_of(const Box& a, const Box& b) {
  const float shared = area_of(intersection(a, b));
  return shared > 0 ? shared / (area_of(a) + area_of(b) - shared) : 0;
}

inline Box clipped(const Box& box, Size frame) {
  const auto width = static_cast<float>(frame.width);
  const auto height = static_cast<float>(frame.height);
  return {std::clamp(box.x1, 0.0F, width), std::clamp(box.y1, 0.0F, height),
          std::clamp(box.x2, 0.0F, width), std::clamp(box.y2, 0.0F, height)};
}

inline Box widened(const Box& box, float margin) {
  return {box.x1 - margin, box.y1 - margin, box.x2 + margin, box.y2 + margin};
}

/// The side of a square of the same area.
inline float size_of(const Box& box) { return std::sqrt(area_of(box)); }

/// 1 for boxes of one centre and size, down to 0 at a distance of `reach` or at twice the size.
inline float nearness_of(const Box& a, const Box& b, float reach) {
  const float x = (a.x1 + a.x2 - b.x1 - b.x2) / 2;
  const float y = (a.y1 + a.y2 - b.y1 - b.y2) / 2;
  const float by_place = 1 - std::sqrt(x * x + y * y) / reach;
  const float by_size = 2 * std::min(size_of(a), size_of(b)) / std::max(size_of(a), size_of(b)) - 1;
  return by_place > 0 && by_size > 0 ? by_place * by_size : 0;
}

}  // namespace framejet
