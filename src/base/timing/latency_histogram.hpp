#pragma once

#include <array>
#include <cstdint>

namespace framejet {

/// Any number of durations from a microsecond to minutes, in fixed memory and to within 1%.
class LatencyHistogram {
 public:
  void add(double seconds);
  void add(const LatencyHistogram& others);
  /// The duration that a `share` of them do not exceed, or 0 if there are none.
  double quantile_ms(double share) const;

 private:
  std::array<std::int64_t, 1024> counts_{};
};

}  // namespace framejet
