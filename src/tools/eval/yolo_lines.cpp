#include "tools/eval/yolo_lines.hpp"

#include <algorithm>
#include <cmath>

#include "framejet/error.hpp"

namespace framejet {
namespace {

constexpr std::size_t kBoxValues = 4;

/// Whether the values after the box are triples of x, y and a visibility of 0, 1 or 2.
bool has_visibility_flags(const YoloLine& line) {
  bool has_flags = (line.values.size() - kBoxValues) % 3 == 0;
  for (std::size_t i = kBoxValues + 2; has_flags && i < line.values.size(); i += 3) {
    has_flags = line.values[i] == 0 || line.values[i] == 1 || line.values[i] == 2;
  }
  return has_flags;
}

/// Whether the line's box lies in the image and encloses its keypoints, of `step` values each. A
/// score may follow the keypoints.
bool holds_keypoints(const YoloLine& line, std::size_t step) {
  const std::vector<double>& values = line.values;
  const auto is_near = [&](std::size_t axis, double position) {
    return std::abs(position - values[axis]) <= 0.6 * values[2 + axis];
  };
  const CocoBox box = line.box();
  bool holds = (values.size() - kBoxValues) % step <= 1 && std::min(box.x, box.y) > -0.02 &&
               std::max(box.x + box.width, box.y + box.height) < 1.02;
  for (std::size_t i = kBoxValues; holds && i + step <= values.size(); i += step) {
    const bool is_missing = values[i] <= 0 && values[i + 1] <= 0;
    holds = is_missing || (is_near(0, values[i]) && is_near(1, values[i + 1]));
  }
  return holds;
}

bool looks_like_pose(const YoloLine& line) {
  return holds_keypoints(line, 2) || holds_keypoints(line, 3);
}

/// Reads the line as a polygon. The cross product's sign tells on which side of the edge from
/// corner `a` the corner `c` lies.
double side_of_edge(const YoloLine& line, std::size_t a, std::size_t c) {
  const auto from_a = [&](std::size_t corner, std::size_t axis) {
    const std::size_t corners = line.values.size() / 2;
    return line.values[corner % corners * 2 + axis] - line.values[a * 2 + axis];
  };
  return from_a(a + 1, 0) * from_a(c, 1) - from_a(a + 1, 1) * from_a(c, 0);
}

/// A triangle does not count, since any three points are convex.
bool is_convex_polygon(const YoloLine& line) {
  const std::size_t corners = line.values.size() / 2;
  bool has_left = false;
  bool has_right = false;
  for (std::size_t edge = 0; edge < corners; ++edge) {
    for (std::size_t corner = edge + 2; corner < edge + corners; ++corner) {
      (side_of_edge(line, edge, corner) > 0 ? has_left : has_right) |=
          std::abs(side_of_edge(line, edge, corner)) > 1e-6;
    }
  }
  return corners > 3 && has_left != has_right;
}

bool is_crossed_polygon(const YoloLine& line) {
  const auto straddles = [&](std::size_t edge, std::size_t other) {
    return side_of_edge(line, edge, other) * side_of_edge(line, edge, other + 1) < 0;
  };
  for (std::size_t a = 0; a < line.values.size() / 2; ++a) {
    for (std::size_t b = a + 2; b < line.values.size() / 2; ++b) {
      if (straddles(a, b) && straddles(b, a)) {
        return true;
      }
    }
  }
  return false;
}

/// Empty if the lines fit both polygons and keypoints, or neither.
std::optional<bool> are_shaped_like_polygons(std::span<const YoloLine* const> lines) {
  // A polygon may look like a box around keypoints by chance, but not on this many lines.
  constexpr std::size_t kConvincingLines = 20;
  const auto share = [&](bool (*test)(const YoloLine&)) {
    const auto count = std::ranges::count_if(lines, [&](auto* line) { return test(*line); });
    return static_cast<double>(count) / static_cast<double>(lines.size());
  };
  const bool are_crossed = share(is_crossed_polygon) >= 0.2;
  if (share(looks_like_pose) < 0.8) {
    return are_crossed ? std::nullopt : std::optional(true);
  }
  if (share(is_convex_polygon) == 1) {
    return true;
  }
  return are_crossed || lines.size() >= kConvincingLines ? std::optional(false) : std::nullopt;
}

}  // namespace

bool are_yolo_polygons(std::span<const YoloLine> lines, std::optional<bool> with_keypoints) {
  std::vector<const YoloLine*> long_lines;
  for (const YoloLine& line : lines) {
    if (line.is_long()) {
      long_lines.push_back(&line);
    }
  }
  if (std::ranges::all_of(long_lines, [](auto* line) { return has_visibility_flags(*line); })) {
    return false;
  }
  // All objects of a pose data set have the same number of keypoints.
  const YoloLine& first = *long_lines.front();
  if (std::ranges::any_of(long_lines,
                          [&](auto* line) { return line->values.size() != first.values.size(); })) {
    return true;
  }
  if (with_keypoints == true) {
    return false;
  }
  const std::optional<bool> by_shape = are_shaped_like_polygons(long_lines);
  if (!by_shape && !with_keypoints) {
    throw ConfigError(
        "{}: this may be an outline, or a box with keypoints: give the data set's YAML file as "
        "--names, which has kpt_shape if there are keypoints",
        first.place);
  }
  return by_shape.value_or(true);
}

}  // namespace framejet
