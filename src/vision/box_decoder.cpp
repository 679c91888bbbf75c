#include "vision/box_decoder.hpp"

#include <algorithm>
#include <functional>
#include <map>

namespace framejet {

using boxes::Candidate;

std::vector<Candidate> decode_boxes(const BoxRules& rules, std::span<const Tensor> outputs) {
  const boxes::Head& head = rules.head;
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

  std::vector<Candidate> candidates;
  for (int row = 0; row < head.rows; ++row) {
    const Candidate found =
        boxes::decode_row(head, values, row, rules.least_score, rules.wanted.data());
    if (found.class_id >= 0) {
      candidates.push_back(found);
    }
  }
  std::ranges::stable_sort(candidates, std::greater<>(), &Candidate::score);
  candidates.resize(std::min<std::size_t>(candidates.size(), boxes::kMaxCandidates));

  std::vector<Candidate> kept;
  for (const Candidate& candidate : candidates) {
    const auto suppresses_it = [&](const Candidate& better) {
      return boxes::suppresses(better, candidate, rules.iou);
    };
    if (std::ssize(kept) < rules.max_objects && std::ranges::none_of(kept, suppresses_it)) {
      kept.push_back(candidate);
    }
  }
  return kept;
}

std::vector<Detection> to_detections(std::span<const Candidate> found) {
  std::vector<Detection> detections;
  detections.reserve(found.size());
  for (const Candidate& one : found) {
    detections.push_back({{one.x1, one.y1, one.x2, one.y2}, one.score, one.class_id});
  }
  return detections;
}

}  // namespace framejet
