#pragma once

#include <cstdint>
#include <optional>

namespace framejet {

/// For images, and streams that give no rate. It is FFmpeg's default too.
inline constexpr double kDefaultPeriodSeconds = 1.0 / 25;

/// Turns a stream's timestamps, which may be missing, repeat or start anew, into indexes and times
/// that count from its first frame and never go back. All values are seconds.
class Timeline {
 public:
  struct FrameTime {
    std::int64_t index = 0;
    double time = 0;
    double duration = 0;
  };

  /// `period` is the usual time between frames. A step forward of more than `longest_gap` is taken
  /// for a new clock, not for a pause.
  Timeline(double period, double longest_gap) : period_(period), longest_gap_(longest_gap) {}

  /// Places the next frame. A `duration` of 0 is unknown.
  FrameTime advance(std::optional<double> stamp, double duration);
  /// A frame is missing before the next one, or soon after it. It keeps its number.
  void note_loss();
  /// The next frame comes from further on, and its index is estimated from its time.
  void note_seek() { has_sought_ = true; }

  /// The stream's timestamp for a time, once a frame has had one.
  std::optional<double> stamp_at(double time) const;

 private:
  double time_of(double stamp, double expected);

  double period_;
  double longest_gap_;
  std::optional<FrameTime> last_;
  std::optional<double> origin_;         ///< The timestamp of time 0 on the present clock.
  std::optional<double> former_origin_;  ///< Set for one frame after the clock started anew.
  bool has_sought_ = false;
  int counts_by_time_ = 0;  ///< For so many more frames, a gap means missing frames.
  int losses_ = 0;          ///< Since the last frame.
};

}  // namespace framejet
