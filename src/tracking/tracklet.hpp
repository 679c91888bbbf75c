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
  /// The IoU once the predicted box has moved towards the detection, as far as it is uncertain.
  float overlap = 0;
  /// From 0 to 1. It also falls with the distance that the box had to move.
  float quality = 0;
};

/// What the tracker knows of one object.
struct Tracklet {
  Tracklet(const Detection& first, const Observation& now)
      : filter(first.box), last(first), seen(now), rest_box(first.box), rest_since(now.observed) {}

  bool is_confirmed() const { return id != 0; }
  bool is_tentative() const { return id == 0; }
  bool is_in_sight() const { return id != 0 && !is_hidden; }
  /// Whether it had stood in one place for a while when it was last seen.
  bool is_still() const;
  /// In observed time, since it was last seen.
  double hidden_seconds(const Observation& now) const { return now.observed - seen.observed; }

  /// For each frame that the detector ran on. One of the next three follows.
  void predict(const Observation& now, Size frame);
  void update_with(const Detection& detection, const Observation& now);
  /// For an object that is not where its motion led.
  void restart_from(const Detection& detection, const Observation& now);
  void miss(const Observation& now, Size frame);

  /// Its last detection, moved to where it will be in `seconds` and clipped to the frame.
  Detection estimate(double seconds, Size frame) const;
  /// Every box that has a `match` overlaps this.
  Box search_area(Size frame) const;
  MotionMatch match(const Box& box, Size frame) const;
  /// How far from its last box it may have got, whichever way it went.
  float reach(const Observation& now) const;
  /// Whether it was last seen at an edge of the frame, and heading out.
  bool was_leaving(Size frame) const;

  KalmanFilter filter;
  Detection last;
  Observation seen;  ///< When `last` was.
  Box rest_box;      ///< It has stayed close to this box since the observed time `rest_since`.
  double rest_since;
  Appearance appearance;
  std::int64_t id = 0;  ///< 0 until it is confirmed.
  /// How far from the predicted box it may be, in sizes of that box.
  float slack = 0;
  bool is_matched = true;      ///< In the current frame.
  bool is_hidden = false;      ///< The detector missed it when it last ran.
  bool is_predictable = true;  ///< Whether its motion still says where it is.
};

}  // namespace framejet
