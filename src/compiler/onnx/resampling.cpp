#include "compiler/onnx/resampling.hpp"

#include <algorithm>
#include <cmath>

#include "base/tensor/convert.hpp"

namespace framejet::onnx {
namespace {

float nearest_place(Resampling::Rounding rounding, float x, float scale) {
  switch (rounding) {
    case Resampling::Rounding::kHalfDown:
      return std::ceil(x - 0.5F);
    case Resampling::Rounding::kHalfUp:
      return std::floor(x + 0.5F);
    case Resampling::Rounding::kDown:
      return std::floor(x);
    case Resampling::Rounding::kUp:
      return std::ceil(x);
    case Resampling::Rounding::kLegacy:
      break;
  }
  return scale < 1 ? std::ceil(x) : std::floor(x);
}

double filter_weight(const Resampling& mode, double x) {
  if (mode.filter == Resampling::Filter::kLinear) {
    return std::max(1 - x, 0.0);
  }
  const double a = mode.cubic_coefficient;
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

}  // namespace

// Uses float32 and onnxruntime's order of operations, so that ties between two pixels round alike.
float source_coordinate(Resampling::Mapping mapping, const AxisScaling& scaling,
                        std::int64_t index) {
  const auto x = static_cast<float>(index);
  const auto from = static_cast<float>(scaling.from);
  const auto to = static_cast<float>(scaling.to);
  const float half_pixel = (x + 0.5F) / scaling.scale - 0.5F;
  switch (mapping) {
    case Resampling::Mapping::kHalfPixel:
      return half_pixel;
    case Resampling::Mapping::kSymmetric:
      return from / 2 * (1 - to / (scaling.scale * from)) + half_pixel;
    case Resampling::Mapping::kPyTorch:
      return to > 1 ? half_pixel : 0;
    case Resampling::Mapping::kCorners:
      return to > 1 ? x * (from - 1) / (to - 1) : 0;
    case Resampling::Mapping::kAsymmetric:
      return x / scaling.scale;
    case Resampling::Mapping::kTensorFlow:
      return (x + 0.5F) / scaling.scale;
    case Resampling::Mapping::kCrop:
      break;
  }
  const float start = scaling.crop_start;
  return to > 1 ? start * (from - 1) + x * (scaling.crop_end - start) * (from - 1) / (to - 1)
                : (start + scaling.crop_end) / 2 * (from - 1);
}

op::Resize::Axis resampling_table(const Resampling& mode, const AxisScaling& scaling) {
  op::Resize::Axis table{scaling.axis};
  const auto add_tap = [&](double place, double weight) {
    const int last = static_cast<int>(scaling.from) - 1;
    table.sources.push_back(std::max(std::min(convert<int>(place), last), 0));
    table.weights.push_back(static_cast<float>(weight));
  };
  if (mode.filter == Resampling::Filter::kNearest) {
    for (std::int64_t i = 0; i < scaling.to; ++i) {
      const float x = source_coordinate(mode.mapping, scaling, i);
      add_tap(nearest_place(mode.rounding, x, scaling.scale), 1);
    }
    return table;
  }

  // To antialias, the filter is widened by the factor by which the axis shrinks.
  const double narrowing = mode.antialias && scaling.to > 0 ? std::min(scaling.scale, 1.0F) : 1;
  const int radius =
      static_cast<int>(std::ceil((mode.filter == Resampling::Filter::kLinear ? 1 : 2) / narrowing));
  table.taps = 2 * radius;
  for (std::int64_t i = 0; i < scaling.to; ++i) {
    const double x = source_coordinate(mode.mapping, scaling, i);
    double sum = 0;
    for (int tap = 1 - radius; tap <= radius; ++tap) {
      const double place = std::floor(x) + tap;
      const bool excluded = mode.exclude_outside && (place < 0 || place >= scaling.from);
      add_tap(place, excluded ? 0 : filter_weight(mode, std::abs(place - x) * narrowing));
      sum += table.weights.back();
    }
    for (float& weight : std::span(table.weights).last(table.taps)) {
      weight = sum == 0 ? 0 : static_cast<float>(weight / sum);
    }
  }
  return table;
}

}  // namespace framejet::onnx
