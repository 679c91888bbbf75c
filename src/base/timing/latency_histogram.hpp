#pragma once

#include <array>
#include <cstdint>

namespace framejet {

/// A histogram of durations with logarithmic buckets: from a microsecond to minutes, within 1%.
class LatencyHistogram {
 public:
  void add(double seconds);
  /// Returns the quantile (0.5 is the median), or 0 if the histogram is empty.
  double quantile_ms(double share) const;

 private:
  std::array<std::int64_t, 1024> counts_{};
};

}  // namespace framejet
