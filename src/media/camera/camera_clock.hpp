#pragma once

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
  double advance(std::optional<double> stamp, double arrival);
  /// The next timestamp starts a new clock.
  void note_reconnection() { last_stamp_.reset(); }
  double period() const { return period_.value_or(kDefaultPeriodSeconds); }

 private:
  void learn_period(double delta);

  double jitter_;
  double time_ = 0;
  std::optional<double> period_;
  std::optional<double> last_stamp_;
  std::optional<double> last_arrival_;
};

}  // namespace framejet
