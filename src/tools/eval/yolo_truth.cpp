#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <sstream>

#include "base/log.hpp"
#include "base/text/strings.hpp"
#include "base/text/text_file.hpp"
#include "framejet/error.hpp"
#include "tasks/labels/labels.hpp"
#include "tools/eval/ground_truth.hpp"

namespace framejet {
namespace {

constexpr std::int64_t kMaxYoloBytes = 64 << 20;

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

constexpr std::size_t kBoxValues = 4;

/// Whether the values after the box are triples of x, y and a visibility of 0, 1 or 2.
bool has_visibility_flags(const YoloLine& line) {
  bool has_flags = (line.values.size() - kBoxValues) % 3 == 0;
  for (std::size_t i = kBoxValues + 2; has_flags && i < line.values.size(); i += 3) {
    has_flags = line.values[i] == 0 || line.values[i] == 1 || line.values[i] == 2;
  }
  return has_flags;
}

/// Whether the line's box lies in the image and encloses its keypoints, of `stride` values each. A
/// score may follow the keypoints.
bool holds_keypoints(const YoloLine& line, std::size_t stride) {
  const std::vector<double>& values = line.values;
  const auto is_near = [&](std::size_t axis, double position) {
    return std::abs(position - values[axis]) <= 0.6 * values[2 + axis];
  };
  const CocoBox box = line.box();
  bool holds = (values.size() - kBoxValues) % stride <= 1 && std::min(box.x, box.y) > -0.02 &&
               std::max(box.x + box.width, box.y + box.height) < 1.02;
  for (std::size_t i = kBoxValues; holds && i + stride <= values.size(); i += stride) {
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

/// Whether labels with more than a box and a score are polygons, not boxes with keypoints. YOLO's
/// format does not say, so their lengths and shapes decide, with `with_keypoints` as a hint. Throws
/// a ConfigError if that is ambiguous.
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

/// Commas are separators in a line that has decimal points, and decimal commas in any other.
std::vector<double> numbers_of_line(std::string line) {
  std::ranges::replace(line, ',', line.find('.') == std::string::npos ? '.' : ' ');
  std::ranges::replace(line, ';', ' ');
  std::vector<double> numbers;
  std::istringstream words(line);
  for (std::string word; words >> word;) {
    const char* end = word.data() + word.size();
    double& number = numbers.emplace_back(NAN);
    if (std::from_chars(word.data(), end, number).ptr != end || !std::isfinite(number)) {
      throw Error("'{}' is not a number", word);
    }
  }
  return numbers;
}

/// The polygon's bounding box. An odd last value is a score, and is ignored.
CocoBox polygon_bounds(std::span<const double> points) {
  double left = points[0];
  double right = left;
  double top = points[1];
  double bottom = top;
  for (std::size_t i = 2; i + 1 < points.size(); i += 2) {
    left = std::min(left, points[i]);
    right = std::max(right, points[i]);
    top = std::min(top, points[i + 1]);
    bottom = std::max(bottom, points[i + 1]);
  }
  return {left, top, right - left, bottom - top};
}

YoloLine parse_yolo_line(std::string_view text, std::size_t classes) {
  const std::vector<double> numbers = numbers_of_line(std::string(text));
  if (numbers.size() < 5) {
    throw Error("a line is a class and a box's centre and size, but this has {} numbers",
                numbers.size());
  }
  const double category = numbers[0];
  if (category < 0 || category >= static_cast<double>(classes) ||
      category != std::floor(category)) {
    throw Error("the class must be a whole number from 0 to {}, not {}", classes - 1, category);
  }
  return {.category = static_cast<int>(category), .values = {numbers.begin() + 1, numbers.end()}};
}

LabelledObject object_of_line(const YoloLine& line, bool are_polygons) {
  const CocoBox box = are_polygons && line.is_long() ? polygon_bounds(line.values) : line.box();
  // A box may reach a little past its image.
  if (std::min(box.width, box.height) < 0 || std::min(box.x, box.y) < -1 ||
      std::max(box.x + box.width, box.y + box.height) > 2) {
    throw ConfigError(
        "{}: a box is given in fractions of the image, from 0 to 1, and not in pixels", line.place);
  }
  return {line.category, box, box.width * box.height};
}

std::vector<YoloLine> read_yolo_file(const std::string& path, std::size_t classes) {
  const std::string text = read_config_text(path, kMaxYoloBytes);
  std::vector<YoloLine> lines;
  int number = 0;
  for (const std::string_view whole : split(text, '\n')) {
    ++number;
    const std::string_view line = without_outer_space(whole.substr(0, whole.find('#')));
    try {
      if (!line.empty()) {
        lines.push_back(parse_yolo_line(line, classes));
        lines.back().place = fmt::format("{}:{}", path, number);
      }
    } catch (const Error& error) {
      throw ConfigError("{}:{}: {}", path, number, error.what());
    }
  }
  return lines;
}

}  // namespace

GroundTruth read_yolo_truth(const std::string& path, std::span<const std::string> images,
                            std::span<const std::string> names,
                            std::optional<bool> with_keypoints) {
  namespace fs = std::filesystem;
  const bool is_folder = fs::is_directory(path);
  if (!is_folder && images.size() > 1) {
    throw ConfigError("{} labels one image: for {}, name the folder of labels", path,
                      images.size());
  }
  GroundTruth truth{.is_in_fractions = true};
  for (const std::string& name : names) {
    truth.categories.push_back({std::to_string(truth.categories.size()), name});
  }
  std::map<fs::path, std::string> owners;
  std::size_t labelled = 0;
  std::vector<YoloLine> lines;
  std::vector<GroundTruth::Image*> image_of_line;
  for (const std::string& image : images) {
    const fs::path file =
        is_folder ? fs::path(path) / fs::path(image).filename().replace_extension(".txt")
                  : fs::path(path);
    if (const auto [owner, is_new] = owners.emplace(file, image); !is_new) {
      throw ConfigError("{} would label both {} and {}", file.string(), owner->second, image);
    }
    GroundTruth::Image& entry = truth.images[image];
    entry.id = std::to_string(truth.images.size());
    if (!is_folder || fs::exists(file)) {
      std::ranges::move(read_yolo_file(file, names.size()), std::back_inserter(lines));
      image_of_line.resize(lines.size(), &entry);
      ++labelled;
    }
  }
  const bool are_polygons = are_yolo_polygons(lines, with_keypoints);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    image_of_line[i]->objects.push_back(object_of_line(lines[i], are_polygons));
  }
  if (labelled == 0) {
    throw ConfigError("{} has labels for none of the images: {} is not there", path,
                      owners.begin()->first.string());
  }
  if (labelled < images.size()) {
    log::info("{} of {} images have no file of labels, and count as empty",
              images.size() - labelled, images.size());
  }
  return truth;
}

}  // namespace framejet
