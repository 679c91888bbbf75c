// Points, boxes and matrices. Coordinates are continuous: pixel (0, 0) spans (0, 0) to (1, 1).

#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "framejet/decoder.hpp"
#include "framejet/preprocess.hpp"

namespace framejet {

/// A point in pixels, unlike the public Position, which is in fractions of the frame.
template <typename Number>
struct BasicPoint {
  Number x = 0;
  Number y = 0;
};
using Point = BasicPoint<double>;
using PointF = BasicPoint<float>;

/// A Box of whole pixels. `right` and `bottom` are exclusive.
struct Rect {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;

  Box box() const { return {1.0F * left, 1.0F * top, 1.0F * right, 1.0F * bottom}; }
  bool operator==(const Rect&) const = default;
};

/// A homography, applied to columns (x, y, 1).
using Matrix = std::array<std::array<double, 3>, 3>;

inline Point project(const Matrix& m, Point point) {
  const auto row = [&](int i) { return m[i][0] * point.x + m[i][1] * point.y + m[i][2]; };
  return {row(0) / row(2), row(1) / row(2)};
}

/// Also false if a coordinate is NaN.
inline bool has_area(const Box& box) { return box.width() > 0 && box.height() > 0; }
inline float area_of(const Box& box) { return has_area(box) ? box.width() * box.height() : 0; }
/// The side of a square of the same area.
inline float size_of(const Box& box) { return std::sqrt(area_of(box)); }

/// The result has no area if the boxes do not overlap.
inline Box intersection(const Box& a, const Box& b) {
  return {std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)};
}

inline Box enclosing(const Box& a, const Box& b) {
  return {std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2), std::max(a.y2, b.y2)};
}

inline float iou_of(const Box& a, const Box& b) {
  const float shared = area_of(intersection(a, b));
  return shared > 0 ? shared / (area_of(a) + area_of(b) - shared) : 0;
}

inline Box widened(const Box& box, float margin) {
  return {box.x1 - margin, box.y1 - margin, box.x2 + margin, box.y2 + margin};
}

inline Box clipped(const Box& box, Size frame) {
  const auto width = static_cast<float>(frame.width);
  const auto height = static_cast<float>(frame.height);
  return {std::clamp(box.x1, 0.0F, width), std::clamp(box.y1, 0.0F, height),
          std::clamp(box.x2, 0.0F, width), std::clamp(box.y2, 0.0F, height)};
}

/// A NaN coordinate becomes 0.
inline Point clipped(Point point, Size frame) {
  return {std::min<double>(std::max(0.0, point.x), frame.width),
          std::min<double>(std::max(0.0, point.y), frame.height)};
}

/// All the coordinates of a Detection, an Object or an Attribute. Those public types have them as
/// separate fields, which other code must copy and move only through the functions below.
struct Geometry {
  std::optional<Box> box;  ///< An Attribute has none.
  std::vector<Keypoint> keypoints;

  /// `map` takes a Point to a Point. The new box encloses the old one's mapped corners.
  void transform(const auto& map) {
    const auto mapped = [&](float x, float y) {
      const Point point = map(Point{x, y});
      return PointF{static_cast<float>(point.x), static_cast<float>(point.y)};
    };
    const auto corner = [&](float x, float y) {
      const auto [u, v] = mapped(x, y);
      return Box{u, v, u, v};
    };
    if (box) {
      box = enclosing(enclosing(corner(box->x1, box->y1), corner(box->x1, box->y2)),
                      enclosing(corner(box->x2, box->y1), corner(box->x2, box->y2)));
    }
    for (Keypoint& keypoint : keypoints) {
      const auto [x, y] = mapped(keypoint.x, keypoint.y);
      keypoint = {x, y, keypoint.score};
    }
  }

  void transform(const Matrix& matrix, Size frame) {
    transform([&](Point point) { return clipped(project(matrix, point), frame); });
  }
};

/// Moves the geometry out of an rvalue, and copies it from an lvalue.
template <typename Result>
Geometry geometry_of(Result&& result) {
  std::optional<Box> box;
  if constexpr (requires { result.box; }) {
    box = result.box;
  }
  return {box, std::forward<Result>(result).keypoints};
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it is moved from, through the bindings.
void set_geometry(auto& result, Geometry geometry) {
  auto& [box, keypoints] = geometry;  // Stops compiling if Geometry gains a field.
  if constexpr (requires { result.box; }) {
    result.box = box.value_or(Box{});
  }
  result.keypoints = std::move(keypoints);
}

/// Geometry::transform, in place on a Detection, an Object or an Attribute.
void transform_geometry(auto& result, const auto&... how) {
  Geometry geometry = geometry_of(std::move(result));
  geometry.transform(how...);
  set_geometry(result, std::move(geometry));  // NOLINT(bugprone-use-after-move): it refills it.
}

inline Detection to_detection(const Object& object) {
  Detection detection;
  // Fails to compile if Detection gains a field: add that to Geometry, or copy it here.
  auto& [box, score, class_id, keypoints] = detection;
  score = object.score;
  class_id = object.class_id;
  set_geometry(detection, geometry_of(object));
  return detection;
}

}  // namespace framejet
