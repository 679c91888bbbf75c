#include "base/timing/latency_histogram.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace framejet {
namespace {

constexpr double kShortestLatencyMs = 0.001;
constexpr double kLatencyGrowth = 1.02;  ///< The ratio between neighbouring buckets.

}  // namespace

void LatencyHistogram::add(double seconds) {
  const double ms = std::fmax(seconds * 1000, kShortestLatencyMs);  // fmax also replaces NaN.
  const double bucket = std::log(ms / kShortestLatencyMs) / std::log(kLatencyGrowth);
  ++counts_[std::lround(std::min(bucket, counts_.size() - 1.0))];
}

double LatencyHistogram::quantile_ms(double share) const {
  const double wanted = share * std::reduce(counts_.begin(), counts_.end());
  std::int64_t seen = 0;
  for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    seen += counts_[bucket];
    if (seen > 0 && seen >= wanted) {
      return kShortestLatencyMs * std::pow(kLatencyGrowth, bucket);
    }
  }
  return 0;
}

}  // namespace framejet
