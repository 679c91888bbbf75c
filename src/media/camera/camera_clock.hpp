#pragma once

#include <optional>

#include "media/demux/timeline.hpp"

namespace framejet {

/// A camera's time, which counts from its first frame and never goes back. Unlike a file's, its
/// timestamps can be checked against the wall clock, which also bridges the time that it was down.
/// All values are seconds.
class CameraClock {
 public:
  /// A timestamp may run ahead of the wall clock by `jitter` from one frame to the next.
  explicit CameraClock(double jitter) : jitter_(jitter) {}

  /// The next frame's time. Without a `stamp`, it goes by its `arrival`.
  double advance(std::optional<double> stamp, double arrival);
  /// The next timestamp has nothing to do with the last.
  void note_reconnection() { last_stamp_.reset(); }
  /// The usual time between two frames.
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
