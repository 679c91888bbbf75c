#include "tasks/detect/nms.hpp"

#include <algorithm>
#include <functional>
#include <map>

namespace framejet {

using boxes::Candidate;

InferenceResult NmsPostprocessor::run(const ResultFilter& filter,
                                      std::span<const Tensor> outputs) const {
  const boxes::Head head = this->head(filter);
  std::map<int, Tensor> widened;
  for (const int index : {head.box.output, head.scores.output, head.labels.output}) {
    const Tensor& output = outputs[index];
    if (!widened.contains(index)) {
      widened.emplace(index, is_float(output.element()) ? output.cast(DataType::kFloat32) : output);
    }
  }
  const boxes::Outputs values{widened.at(head.box.output).values<float>().data(),
                              widened.at(head.scores.output).values<float>().data(),
                              widened.at(head.labels.output).bytes().data()};

  std::vector<std::pair<Candidate, int>> candidates;  // With their rows.
  for (int row = 0; row < head.rows; ++row) {
    const Candidate found =
        boxes::read_row(head, values, row, filter.min_score, filter.wanted.data());
    if (found.class_id >= 0) {
      candidates.emplace_back(found, row);
    }
  }
  std::ranges::stable_sort(candidates, std::greater<>(),
                           [](const auto& one) { return one.first.score; });
  candidates.resize(std::min<std::size_t>(candidates.size(), boxes::kMaxCandidates));

  std::vector<Candidate> kept;
  std::vector<boxes::Landmark> landmarks;
  for (const auto& one : candidates) {
    const auto suppresses_it = [&](const Candidate& better) {
      return boxes::suppresses(head, better, one.first, iou(filter));
    };
    if (std::ssize(kept) < filter.max_objects && std::ranges::none_of(kept, suppresses_it)) {
      kept.push_back(one.first);
      for (int i = 0; i < head.keypoints.count; ++i) {
        landmarks.push_back(boxes::landmark_of(head, values.box, one.second, i));
      }
    }
  }
  return {to_detections(kept, landmarks)};
}

std::vector<Detection> to_detections(std::span<const Candidate> found,
                                     std::span<const boxes::Landmark> landmarks) {
  std::vector<Detection> detections(found.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Candidate& one = found[i];
    const std::size_t each = landmarks.size() / found.size();
    detections[i] = {{one.x1, one.y1, one.x2, one.y2}, one.score, one.class_id};
    detections[i].keypoints.reserve(each);
    for (const boxes::Landmark& landmark : landmarks.subspan(i * each, each)) {
      detections[i].keypoints.push_back({landmark.x, landmark.y, landmark.score});
    }
  }
  return detections;
}

}  // namespace framejet
