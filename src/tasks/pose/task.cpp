// Pose from heatmaps. This row also writes and draws the keypoints that detectors give.

#include <algorithm>
#include <cmath>

#include "tasks/classify/peaks.hpp"
#include "tasks/json_writer.hpp"
#include "tasks/pose/draw_keypoints.hpp"

namespace framejet {
namespace {

/// Training maps a keypoint to the cell at position / stride, so no half cell is added.
Attribute read_pose(Size input, Size heatmap, const ResultFilter& /*filter*/,
                    std::span<const peaks::Peak> found) {
  const float across = static_cast<float>(input.width) / static_cast<float>(heatmap.width);
  const float down = static_cast<float>(input.height) / static_cast<float>(heatmap.height);
  Attribute pose;
  pose.keypoints.reserve(found.size());
  float sum = 0;
  for (const peaks::Peak& peak : found) {
    pose.keypoints.push_back({peak.x * across, peak.y * down, peak.score});
    sum += peak.score;
  }
  pose.score = sum / static_cast<float>(found.size());
  return pose;
}

std::optional<FormatMatch> match_heatmaps(const FormatEvidence& evidence) {
  constexpr int kCocoKeypoints = 17;
  const Size input = evidence.input;
  // Whether a map has the input's aspect ratio, allowing for the rounding of each side.
  const auto covers_input = [&](std::int64_t height, std::int64_t width) {
    return std::min(height, width) > 1 && width <= input.width &&
           std::abs(width * input.height - height * input.width) < input.width + input.height;
  };
  const std::vector<TensorInfo>& outputs = evidence.model.outputs;
  // A stacked hourglass has several outputs, of which the last is the most accurate.
  for (int i = static_cast<int>(outputs.size()) - 1;
       i >= 0 && (evidence.is_named || outputs.size() == 1); --i) {
    const Shape& shape = outputs[i].type.shape;
    if (shape.size() != 4 || shape[0] != 1 || !is_float(outputs[i].type.element)) {
      continue;
    }
    const bool maps_last = !covers_input(shape[2], shape[3]);
    const auto maps = static_cast<int>(shape[maps_last ? 3 : 1]);
    const auto height = static_cast<int>(shape[maps_last ? 1 : 2]);
    const auto width = static_cast<int>(shape[maps_last ? 2 : 3]);
    // Depth and segmentation models give maps too, but mostly of a wide or square scene.
    const bool is_likely =
        maps > 1 && width < input.width && (input.height > input.width || maps == kCocoKeypoints);
    const bool is_depth =
        maps == 1 && 2 * width >= input.width && !evidence.model.probability_outputs.contains(i);
    if (!is_depth && covers_input(height, width) && maps > 0 && maps <= kMaxKeypoints &&
        (is_likely || evidence.is_named)) {
      Preprocessing preprocessing = kImageNet;
      preprocessing.fit = Fit::kLetterbox;  // Training keeps the aspect ratio.
      peaks::Head head = scores_head(evidence, i, maps, height * width, maps_last);
      head.scale = peaks::Scale::kAsItIs;
      head.width = width;
      return FormatMatch{.postprocessor = make_peak_postprocessor(
                             head, std::bind_front(read_pose, input, Size{width, height})),
                         .preprocessing = preprocessing,
                         .is_certain = maps == kCocoKeypoints && input.height > input.width,
                         .uses_hf_settings = true,
                         .guesses_preprocessing = true,
                         .margin = 0.125F};
    }
  }
  return std::nullopt;
}

template <typename Result>
void write_keypoints(const Result& result, JsonWriter& json) {
  json.list(R"(,"keypoints":[)", result.keypoints, [&](const Keypoint& point) {
    json.real("[", point.x, 2);
    json.real(",", point.y, 2);
    json.real(",", point.score, 4);
    json.raw("]");
  });
}

template <typename Result>
void draw_pose(const draw::View& view, const Result& result, draw::Color color) {
  draw_keypoints(view, result.keypoints, color);
}

bool has_corners(const Object& object) { return draw::are_corners(object.keypoints); }

constexpr Format kPoseFormats[] = {
    {"heatmap-pose", "Pose models with a heatmap for each keypoint",
     "one output of 1 x keypoints x height x width, in the shape of its input, and no depth map",
     match_heatmaps}};

}  // namespace

extern constexpr Task kPoseTask{.formats = kPoseFormats,
                                .kernels = peak_kernels,
                                .write_object = write_keypoints,
                                .write_attribute = write_keypoints,
                                .drawing = {has_corners, draw_pose, draw_pose}};

}  // namespace framejet
