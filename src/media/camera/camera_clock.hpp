#pragma once

#include <algorithm>
#include <optional>

#include "media/demux/timeline.hpp"

namespace framejet {

/// Gives a camera's frames monotonic times that count from its first frame. Implausible timestamps
/// are detected with the wall clock, which also measures outages. All values are in seconds.
class CameraClock {
 public:
  /// Between two frames, timestamps may advance by at most `jitter` more than the wall clock.
  explicit CameraClock(double jitter) : jitter_(jitter) {}

  /// Returns the next frame's time, from its timestamp or else from its arrival.
  double advance(std::optional<double> stamp, double arrival) {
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

  /// The next frame is timed by its arrival, since timestamps restart on reconnection.
  void note_reconnection() { last_stamp_.reset(); }
  double period() const { return period_.value_or(kDefaultPeriodSeconds); }

 private:
  /// A moving average with clamped input, so that gaps and bursts barely change the period.
  void learn_period(double delta) {
    constexpr double kWeight = 0.1;
    constexpr double kShortest = 1.0 / 240;
    const double usual = period_.value_or(std::clamp(delta, kShortest, jitter_));
    period_ = usual + kWeight * (std::clamp(delta, usual / 2, usual * 2) - usual);
  }

  double jitter_;
  double time_ = 0;
  std::optional<double> period_;
  std::optional<double> last_stamp_;
  std::optional<double> last_arrival_;
};

}  // namespace framejet
