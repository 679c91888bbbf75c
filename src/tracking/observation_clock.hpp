#pragma once

#include <optional>

namespace framejet {

/// A track that the detector has missed for longer than this has vanished.
inline constexpr double kMaxHiddenSeconds = 3;
/// Timestamps are rounded: 60 frames at 30 fps must make 2 s.
inline constexpr double kTimeSlack = 1e-4;

/// The time of a frame that a stage has run on.
struct Observation {
  double time = 0;  ///< The frame's own, in seconds.
  double step = 0;  ///< Seconds since the observation before. Only the first has 0.
  /// Seconds of the source that have been observed so far. One frame accounts for half a second at
  /// most, so a gap cannot use up a grace by itself. Ages and debouncing go by this.
  double observed = 0;
  /// The step is so long, and so unusual for this source, that the scene is a new one.
  bool follows_break = false;
};

/// Times the frames that a stage has run on. Why there are no frames between two of them, whether
/// they were dropped, skipped, damaged or never recorded, makes no difference.
class ObservationClock {
 public:
  /// Takes each such frame's time, in order.
  const Observation& advance(double time);
  const Observation& now() const { return now_; }

 private:
  double step_to(double time);

  Observation now_;
  bool has_started_ = false;
  int frames_at_this_time_ = 1;
  std::optional<double> longest_recent_step_;
};

}  // namespace framejet
