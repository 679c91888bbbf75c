#include "media/camera/camera_clock.hpp"

#include <algorithm>

namespace framejet {

/// A moving average with clamped input, so that gaps and bursts barely change the period.
void CameraClock::learn_period(double delta) {
  constexpr double kWeight = 0.1;
  constexpr double kShortest = 1.0 / 240;
  const double usual = period_.value_or(std::clamp(delta, kShortest, jitter_));
  period_ = usual + kWeight * (std::clamp(delta, usual / 2, usual * 2) - usual);
}

double CameraClock::advance(std::optional<double> stamp, double arrival) {
  if (last_arrival_) {
    double delta = arrival - *last_arrival_;
    if (stamp && last_stamp_) {
      const double claimed = *stamp - *last_stamp_;
      delta = claimed > 0 && claimed < delta + jitter_ ? claimed : period();
    }
    if (stamp.has_value() == last_stamp_.has_value()) {
      learn_period(delta);
    }
    time_ += delta;
  }
  last_stamp_ = stamp;
  last_arrival_ = arrival;
  return time_;
}

}  // namespace framejet
