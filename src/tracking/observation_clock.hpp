#pragma once

#include <optional>

namespace framejet {

/// A track is lost once the detector has missed it for longer than this.
inline constexpr double kMaxHiddenSeconds = 3;
/// Tolerance for rounded timestamps: 60 frames at 30 fps must count as 2 s.
inline constexpr double kTimeSlack = 1e-4;

/// The time of a frame that a stage has run on.
struct Observation {
  double time = 0;  ///< The frame's timestamp, in seconds.
  double step = 0;  ///< Seconds since the previous observation; 0 only for the first.
  /// The sum of all steps, each capped at 0.5 s, so that one gap cannot expire a track. Track ages
  /// and debouncing use this clock.
  double observed = 0;
  /// The step is so unusually long for this source that a new scene begins.
  bool follows_break = false;
};

/// Times the frames that a stage has run on. Gaps count alike, whether frames were dropped,
/// skipped, damaged or never recorded.
class ObservationClock {
 public:
  /// Call with each frame's time, in order.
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
