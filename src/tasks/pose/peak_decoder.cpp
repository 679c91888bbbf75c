#include "tasks/pose/peak_decoder.hpp"

#include <algorithm>

namespace framejet {
namespace {

using peaks::Peak;

Attribute class_of(const PeakRules& rules, Peak peak) {
  if (rules.meaning == PeakRules::Meaning::kYesOrNo && peak.index >= 0) {
    const auto is_wanted = [&](int i) { return rules.wanted.empty() || rules.wanted[i] != 0; };
    const bool is_yes = is_wanted(1) && (peak.score > 0.5F || !is_wanted(0));
    peak = is_yes ? Peak{1, peak.score} : Peak{0, 1 - peak.score};
  }
  if (peak.index < 0 || peak.score < rules.min_score) {
    return {};
  }
  return {.class_id = peak.index, .label = rules.labels[peak.index], .score = peak.score};
}

/// Its score is the mean of its characters'. That of a run of steps is its best step's, since the
/// steps at its ends hesitate only over where the character lies.
Attribute text_of(const PeakRules& rules, std::span<const Peak> steps) {
  std::string text;
  float sum = 0;
  int characters = 0;
  for (std::size_t step = 0; step < steps.size();) {
    Peak peak = steps[step++];
    for (; rules.meaning == PeakRules::Meaning::kCtc && step < steps.size() &&
           steps[step].index == peak.index;
         ++step) {
      peak.score = std::max(peak.score, steps[step].score);
    }
    if (peak.index >= 0 && !rules.labels[peak.index].empty()) {
      text += rules.labels[peak.index];
      sum += peak.score;
      ++characters;
    }
  }
  text.erase(text.find_last_not_of(' ') + 1);
  text.erase(0, text.find_first_not_of(' '));
  const float score = text.empty() ? 0 : sum / static_cast<float>(characters);
  return {.text = score < rules.min_score ? "" : text, .score = score};
}

/// Training puts a keypoint in the cell at its position over the stride, with no half cell added.
Attribute pose_of(const PeakRules& rules, std::span<const Peak> found) {
  const int height = rules.head.length / rules.head.width;
  const float across = static_cast<float>(rules.input.width) / static_cast<float>(rules.head.width);
  const float down = static_cast<float>(rules.input.height) / static_cast<float>(height);
  Attribute pose;
  pose.keypoints.reserve(found.size());
  float sum = 0;
  for (const Peak& peak : found) {
    pose.keypoints.push_back({peak.x * across, peak.y * down, peak.score});
    sum += peak.score;
  }
  pose.score = sum / static_cast<float>(found.size());
  return pose;
}

}  // namespace

std::vector<Peak> find_peaks(const PeakRules& rules, std::span<const Tensor> outputs) {
  const peaks::Head& head = rules.head;
  const Tensor output = outputs[head.values.output].cast(DataType::kFloat32);
  const std::span<const unsigned char> wanted = rules.wanted_values();
  std::vector<Peak> found(head.rows);
  for (int row = 0; row < head.rows; ++row) {
    const peaks::Row values(output.values<float>().data(), head.values, row);
    const peaks::Choice best =
        peaks::best_from(head, values, wanted.empty() ? nullptr : wanted.data(), 0, 1);
    found[row] =
        peaks::make_peak(head, values, best, peaks::mass_from(head, values, best.score, 0, 1));
  }
  return found;
}

Attribute read_peaks(const PeakRules& rules, std::span<const Peak> found) {
  switch (rules.meaning) {
    case PeakRules::Meaning::kCtc:
    case PeakRules::Meaning::kSlots:
      return text_of(rules, found);
    case PeakRules::Meaning::kKeypoints:
      return pose_of(rules, found);
    case PeakRules::Meaning::kClass:
    case PeakRules::Meaning::kYesOrNo:
      break;
  }
  return class_of(rules, found[0]);
}

}  // namespace framejet
