#include "vision/box_decoder.hpp"

#include <algorithm>
#include <functional>

namespace framejet {

using boxes::Candidate;

std::vector<Candidate> decode_boxes(const BoxRules& rules, std::span<const Tensor> outputs) {
  const boxes::Head& head = rules.head;
  const Tensor box_output = outputs[head.box.output].cast(DataType::kFloat32);
  const Tensor score_output = head.scores.output == head.box.output
                                  ? box_output
                                  : outputs[head.scores.output].cast(DataType::kFloat32);
  const float* box_values = box_output.values<float>().data();
  const float* score_values = score_output.values<float>().data();

  std::vector<Candidate> candidates;
  for (int row = 0; row < head.rows; ++row) {
    const Candidate found = boxes::decode_row(head, box_values, score_values, row,
                                              rules.least_score, rules.wanted.data());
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

std::vector<Detection> to_detections(std::span<const Candidate> found, const Region& region) {
  std::vector<Detection> detections;
  detections.reserve(found.size());
  for (const Candidate& one : found) {
    const Box box = to_picture(region, {one.x1, one.y1, one.x2, one.y2});
    if (box.width() > 0 && box.height() > 0) {
      detections.push_back({box, one.score, one.class_id});
    }
  }
  return detections;
}

}  // namespace framejet
