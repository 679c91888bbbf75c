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
#include "tools/eval/yolo_lines.hpp"

namespace framejet {
namespace {

constexpr std::int64_t kMaxYoloBytes = 64 << 20;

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
