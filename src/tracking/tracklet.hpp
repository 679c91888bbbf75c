#pragma once

#include <cstdint>

#include "framejet/decoder.hpp"
#include "framejet/preprocess.hpp"
#include "tracking/appearance.hpp"
#include "tracking/kalman_filter.hpp"
#include "tracking/observation_clock.hpp"

namespace framejet {

/// How well a detection agrees with a track's motion.
struct MotionMatch {
  /// The IoU after moving the predicted box towards the detection by up to Tracklet::slack.
  float overlap = 0;
  /// From 0 to 1: the overlap, discounted by the distance from the prediction.
  float quality = 0;
};

/// ByteTrack's state for one object: its Kalman filter, appearance and last detection.
struct Tracklet {
  Tracklet(const Detection& first, const Observation& now)
      : filter(first.box), last(first), seen(now), rest_box(first.box), rest_since(now.observed) {}

  bool is_confirmed() const { return id != 0; }
  bool is_tentative() const { return id == 0; }
  bool is_in_sight() const { return id != 0 && !is_hidden; }
  bool is_still() const;
  /// Time since the last match, with long gaps between frames capped.
  double hidden_seconds(const Observation& now) const { return now.observed - seen.observed; }

  /// Call for each frame that the detector ran on, followed by one of the next three.
  void predict(const Observation& now, Size frame);
  void update_with(const Detection& detection, const Observation& now);
  /// `update_with` and a filter reset, for an object re-identified away from its prediction.
  void restart_from(const Detection& detection, const Observation& now);
  void miss(const Observation& now, Size frame);

  /// The last detection, moved `seconds` ahead and clipped to the frame.
  Detection estimate(double seconds, Size frame) const;
  /// Any box with a non-zero `match` overlaps this area.
  Box search_area(Size frame) const;
  MotionMatch match(const Box& box, Size frame) const;
  /// How far the object may have moved from its last box in any direction, in pixels.
  float reach(const Observation& now) const;
  /// Whether the object was last seen at the frame's edge, heading out.
  bool was_leaving(Size frame) const;

  KalmanFilter filter;
  Detection last;
  Observation seen;  ///< When `last` was detected.
  Box rest_box;      ///< The object has stayed near this box since `rest_since`.
  double rest_since;
  Appearance appearance;
  std::int64_t id = 0;  ///< 0 until confirmed.
  /// How far the object may be from its predicted box, in box sizes.
  float slack = 0;
  bool is_matched = true;      ///< In the current frame.
  bool is_hidden = false;      ///< Missed in the detector's last frame.
  bool is_predictable = true;  ///< False once only re-identification can match the track.
};

}  // namespace framejet
