#include "tools/eval/text_labels.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <sstream>

#include "base/text/strings.hpp"
#include "base/text/text_file.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

constexpr std::int64_t kMaxLabelFileBytes = 64 << 20;

void append_lines(const std::string& path, GroundTruth::Image& image,
                  std::vector<LabelLine>& lines) {
  const std::string text = read_config_text(path, kMaxLabelFileBytes);
  int number = 0;
  for (const std::string_view whole : split(text, '\n')) {
    ++number;
    const std::string_view line = without_outer_space(whole.substr(0, whole.find('#')));
    if (!line.empty()) {
      lines.push_back({std::string(line), fmt::format("{}:{}", path, number), &image});
    }
  }
}

}  // namespace

std::vector<LabelLine> read_label_lines(const std::string& path,
                                        std::span<const std::string> images, GroundTruth& truth) {
  namespace fs = std::filesystem;
  const bool is_folder = fs::is_directory(path);
  if (!is_folder && images.size() > 1) {
    throw ConfigError("{} labels one image: for {}, name the folder of labels", path,
                      images.size());
  }
  std::map<fs::path, std::string> owners;
  std::size_t labelled = 0;
  std::vector<LabelLine> lines;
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
      append_lines(file, entry, lines);
      ++labelled;
    }
  }
  if (labelled == 0) {
    throw ConfigError("{} has labels for none of the images: {} is not there", path,
                      owners.begin()->first.string());
  }
  if (labelled < images.size()) {
    truth.remark = fmt::format("{} of {} images have no file of labels, and count as empty",
                               images.size() - labelled, images.size());
  }
  return lines;
}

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

}  // namespace framejet
