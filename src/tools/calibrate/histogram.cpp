#include "tools/calibrate/histogram.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "cuda/source.hpp"

namespace framejet {

std::span<const cuda::Header> tools_device_headers();

namespace {

constexpr int kDroppedBits = 16;
constexpr int kFirstBin = std::bit_cast<int>(0x1p-16F) >> kDroppedBits;
constexpr int kBins = (std::bit_cast<int>(0x1p16F) >> kDroppedBits) - kFirstBin;

/// A histogram's counts, without the empty bins at its end.
using BinCounts = std::span<const std::int64_t>;

int bin_of(float value) {
  return std::clamp((std::bit_cast<int>(std::abs(value)) >> kDroppedBits) - kFirstBin, 0,
                    kBins - 1);
}

double bin_start(std::ptrdiff_t bin) {
  return bin == 0 ? 0 : std::bit_cast<float>(static_cast<int>(bin + kFirstBin) << kDroppedBits);
}

class CountingOperator final : public CustomOperator {
 public:
  std::string_view name() const override { return "Histogram"; }

  std::vector<TensorType> infer(std::span<const TensorType> /*inputs*/) const override {
    return {{DataType::kInt32, {kBins}}};
  }

  std::vector<Tensor> evaluate(std::span<const Tensor> inputs) const override {
    std::vector<std::int32_t> counts(kBins);
    for (const float value : inputs[0].values<float>()) {
      ++counts[bin_of(value)];
    }
    return {Tensor::of({kBins}, counts)};
  }

  CustomKernel kernel(std::span<const TensorType> inputs) const override {
    return {.source = fmt::format(
                "constexpr int kValues = {}, kBins = {}, kFirstBin = {}, kDroppedBits = {};\n{}",
                element_count(inputs[0].shape), kBins, kFirstBin, kDroppedBits,
                tools_device_headers().front().text),
            .threads = 1024};
  }
};

double range_by_percentile(BinCounts counts, double percentile) {
  const double all = std::accumulate(counts.begin(), counts.end(), 0.0);
  double clipped = 0;
  std::ptrdiff_t end = std::ssize(counts);
  // In a tensor of almost all zeros, clip at most half of the non-zero values.
  const double max_clipped = std::min(all * (1 - percentile / 100), (all - counts[0]) / 2);
  while ((clipped += counts[end - 1]) <= max_clipped) {
    --end;
  }
  return bin_start(end);
}

double range_by_squared_error(BinCounts counts) {
  constexpr std::ptrdiff_t kBinsTried = 8 * 128;
  std::pair<double, double> best{INFINITY, 0};
  for (auto end = std::ssize(counts); end > 0 && end > std::ssize(counts) - kBinsTried; end -= 2) {
    const double range = bin_start(end);
    const double scale = range / 127;
    double error = 0;
    for (std::ptrdiff_t bin = 1; bin < std::ssize(counts); ++bin) {
      const double x = (bin_start(bin) + bin_start(bin + 1)) / 2;
      const double squared = x > range       ? (x - range) * (x - range)
                             : x < scale / 2 ? x * x
                                             : scale * scale / 12;
      error += squared * counts[bin];
    }
    best = std::min(best, {error, range});
  }
  return best.second;
}

/// Resamples the histogram into `count` bins of equal width, leaving out the zeros.
std::vector<double> in_even_bins(BinCounts counts, int count) {
  const double width = bin_start(std::ssize(counts)) / count;
  std::vector<double> even(count);
  for (std::ptrdiff_t bin = 1; bin < std::ssize(counts); ++bin) {
    const double from = bin_start(bin) / width;
    const double to = bin_start(bin + 1) / width;
    for (int i = static_cast<int>(from); i < count && i < to; ++i) {
      even[i] +=
          counts[bin] * (std::min<double>(to, i + 1) - std::max<double>(from, i)) / (to - from);
    }
  }
  return even;
}

/// The KL divergence between the histogram clipped at bin `end` and its 128-level quantisation.
double clipping_divergence(std::span<const double> bins, int end) {
  constexpr int kLevels = 128;
  const double kept = std::accumulate(bins.begin(), bins.begin() + end, 0.0);
  const double clipped = std::accumulate(bins.begin() + end, bins.end(), 0.0);
  double divergence = 0;
  for (int level = 0; level < kLevels; ++level) {
    const int first = level * end / kLevels;
    const std::span<const double> part = bins.subspan(first, (level + 1) * end / kLevels - first);
    const double filled = std::ranges::count_if(part, [](double count) { return count > 0; });
    const double mean = std::accumulate(part.begin(), part.end(), 0.0) / std::max(filled, 1.0);
    for (int i = 0; i < std::ssize(part); ++i) {
      const double p = (part[i] + (first + i + 1 == end ? clipped : 0)) / (kept + clipped);
      divergence += p > 0 ? p * std::log(p / (mean / kept)) : 0;
    }
  }
  return divergence;
}

double range_by_entropy(BinCounts counts) {
  constexpr int kEvenBins = 2048;
  std::vector<double> bins = in_even_bins(counts, kEvenBins);
  bins[0] = bins[1];  // Flattens the spike at zero, which would dominate the divergence.
  int best_end = kEvenBins;
  double min_divergence = INFINITY;
  for (int end = kEvenBins; end >= 128; end -= 8) {
    if (const double divergence = clipping_divergence(bins, end); divergence < min_divergence) {
      min_divergence = divergence;
      best_end = end;
    }
  }
  return bin_start(std::ssize(counts)) * best_end / kEvenBins;
}

}  // namespace

op::Custom MagnitudeHistogram::counting_op() { return {std::make_shared<CountingOperator>()}; }

MagnitudeHistogram::MagnitudeHistogram() : counts_(kBins) {}

void MagnitudeHistogram::add(const Tensor& counts) {
  std::ranges::transform(counts_, counts.values<std::int32_t>(), counts_.begin(), std::plus<>());
}

float MagnitudeHistogram::choose_range(const CalibrateOptions& options) const {
  BinCounts counts = counts_;
  while (!counts.empty() && counts.back() == 0) {
    counts = counts.first(counts.size() - 1);
  }
  if (counts.size() <= 1 || counts.size() == kBins) {
    return 0;
  }
  using enum CalibrationMethod;
  return static_cast<float>(options.method == kMse       ? range_by_squared_error(counts)
                            : options.method == kEntropy ? range_by_entropy(counts)
                            : options.method == kMinMax
                                ? bin_start(std::ssize(counts))
                                : range_by_percentile(counts, options.percentile));
}

}  // namespace framejet
