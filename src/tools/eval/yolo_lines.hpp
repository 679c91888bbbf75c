#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/eval/average_precision.hpp"

namespace framejet {

/// One object in a file of YOLO labels.
struct YoloLine {
  int category = 0;
  std::vector<double> values;  ///< The numbers after the class: at least 4.
  std::string place;           ///< The file and the line, for messages.

  /// Whether it holds more than a box and a score.
  bool is_long() const { return values.size() > 5; }
  /// Reads the first four values as a centre and a size.
  CocoBox box() const {
    return {values[0] - values[2] / 2, values[1] - values[3] / 2, values[2], values[3]};
  }
};

/// Whether a data set's long lines are polygons, rather than boxes with keypoints. The format does
/// not say, so the lines' lengths and shapes decide, and then `with_keypoints`. Throws a
/// ConfigError if it stays ambiguous.
bool are_yolo_polygons(std::span<const YoloLine> lines, std::optional<bool> with_keypoints);

}  // namespace framejet
