#include "tools/eval/average_precision.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <numeric>

namespace framejet {
namespace {

constexpr int kIouThresholds = 10;
constexpr int kRecallPoints = 101;
constexpr std::size_t kMaxFound = 100;

/// Objects whose area lies outside this range are ignored.
struct AreaRange {
  double min = 0;
  double max = 1e10;

  bool holds(double area) const { return area >= min && area <= max; }
};

/// IoU. For a crowd, COCO divides by the predicted box's area instead of the union.
double coco_iou(const CocoBox& found, const LabelledObject& object) {
  const CocoBox& box = object.box;
  const double width =
      std::min(found.x + found.width, box.x + box.width) - std::max(found.x, box.x);
  const double height =
      std::min(found.y + found.height, box.y + box.height) - std::max(found.y, box.y);
  if (width <= 0 || height <= 0) {
    return 0;
  }
  const double shared = width * height;
  const double own = found.width * found.height;
  return shared / (object.is_crowd ? own : own + box.width * box.height - shared);
}

struct MatchResult {
  float score = 0;
  bool is_true_positive = false;
};

/// Greedy matching by falling score: each prediction takes the unmatched object with the highest
/// IoU. It takes an ignored object only if there is no other, and is then ignored itself.
void match_image(const ScoredImage& image, const AreaRange& range, double min_iou,
                 std::vector<MatchResult>& matches) {
  std::vector<bool> is_taken(image.truth.size());
  for (const PredictedObject& found : image.found) {
    std::pair best(false, min_iou);
    std::optional<std::size_t> partner;
    for (std::size_t i = 0; i < image.truth.size(); ++i) {
      const LabelledObject& object = image.truth[i];
      const std::pair merit(!object.is_crowd && range.holds(object.area),
                            coco_iou(found.box, object));
      if (!is_taken[i] && merit.second >= min_iou && merit >= best) {
        best = merit;
        partner = i;
      }
    }
    if (partner) {
      is_taken[*partner] = !image.truth[*partner].is_crowd;
    }
    if (partner ? best.first : range.holds(found.box.width * found.box.height)) {
      matches.push_back({found.score, partner.has_value()});
    }
  }
}

struct Curve {
  double precision = 0;  ///< The mean over the 101 recall points.
  double recall = 0;     ///< The highest recall reached.
};

Curve trace_curve(std::vector<MatchResult> matches, std::int64_t objects) {
  std::ranges::stable_sort(matches, std::greater<>(), &MatchResult::score);
  std::vector<double> recalls(matches.size());
  std::vector<double> precisions(matches.size() + 1);
  double true_positives = 0;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    true_positives += matches[i].is_true_positive ? 1 : 0;
    recalls[i] = true_positives / static_cast<double>(objects);
    precisions[i] = true_positives / static_cast<double>(i + 1);
  }
  std::partial_sum(precisions.rbegin(), precisions.rend(), precisions.rbegin(), std::ranges::max);
  double sum = 0;
  for (int i = 0; i < kRecallPoints; ++i) {
    sum += precisions[std::ranges::lower_bound(recalls, i * 0.01) - recalls.begin()];
  }
  return {100 * sum / kRecallPoints, 100 * true_positives / static_cast<double>(objects)};
}

using Curves = std::array<Curve, kIouThresholds>;

std::optional<Curves> trace_curves(std::span<const ScoredImage> images, const AreaRange& range) {
  std::int64_t objects = 0;
  for (const ScoredImage& image : images) {
    objects += std::ranges::count_if(image.truth, [&](const LabelledObject& object) {
      return !object.is_crowd && range.holds(object.area);
    });
  }
  if (objects == 0) {
    return std::nullopt;
  }
  Curves curves;
  for (int i = 0; i < kIouThresholds; ++i) {
    std::vector<MatchResult> matches;
    for (const ScoredImage& image : images) {
      match_image(image, range, 0.5 + i * ((0.95 - 0.5) / (kIouThresholds - 1)), matches);
    }
    curves[i] = trace_curve(std::move(matches), objects);
  }
  return curves;
}

std::optional<double> mean_of(const std::optional<Curves>& curves, double Curve::*measure) {
  if (!curves) {
    return std::nullopt;
  }
  double sum = 0;
  for (const Curve& curve : *curves) {
    sum += curve.*measure;
  }
  return sum / kIouThresholds;
}

std::vector<ScoredImage> keep_category(std::span<const ScoredImage> images, int category) {
  const auto belongs = [category](const auto& object) { return object.category == category; };
  std::vector<ScoredImage> kept;
  for (const ScoredImage& image : images) {
    ScoredImage part;
    std::ranges::copy_if(image.truth, std::back_inserter(part.truth), belongs);
    std::ranges::copy_if(image.found, std::back_inserter(part.found), belongs);
    std::ranges::stable_sort(part.found, std::greater<>(), &PredictedObject::score);
    part.found.resize(std::min(part.found.size(), kMaxFound));
    if (!part.truth.empty() || !part.found.empty()) {
      kept.push_back(std::move(part));
    }
  }
  return kept;
}

}  // namespace

Accuracy category_accuracy(std::span<const ScoredImage> images, int category) {
  constexpr double kSmall = 32 * 32;
  constexpr double kLarge = 96 * 96;
  const std::vector<ScoredImage> own = keep_category(images, category);
  const std::optional<Curves> all = trace_curves(own, {});
  if (!all) {
    return {};
  }
  return {.ap = mean_of(all, &Curve::precision),
          .ap50 = (*all)[0].precision,
          .ap75 = (*all)[5].precision,
          .ap_small = mean_of(trace_curves(own, {.max = kSmall}), &Curve::precision),
          .ap_medium = mean_of(trace_curves(own, {kSmall, kLarge}), &Curve::precision),
          .ap_large = mean_of(trace_curves(own, {.min = kLarge}), &Curve::precision),
          .recall = mean_of(all, &Curve::recall)};
}

Accuracy mean_accuracy(std::span<const Evaluation::Class> classes) {
  Accuracy mean;
  for (const auto measure : {&Accuracy::ap, &Accuracy::ap50, &Accuracy::ap75, &Accuracy::ap_small,
                             &Accuracy::ap_medium, &Accuracy::ap_large, &Accuracy::recall}) {
    double sum = 0;
    int count = 0;
    for (const Evaluation::Class& one : classes) {
      sum += (one.accuracy.*measure).value_or(0);
      count += one.accuracy.*measure ? 1 : 0;
    }
    mean.*measure = count > 0 ? std::optional(sum / count) : std::nullopt;
  }
  return mean;
}

}  // namespace framejet
