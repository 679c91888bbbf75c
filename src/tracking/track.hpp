#pragma once

#include <cstdint>

#include "framejet/decoder.hpp"
#include "framejet/preprocess.hpp"
#include "tracking/appearance.hpp"
#include "tracking/box_filter.hpp"

namespace framejet {

/// What the tracker knows of one object.
struct Track {
  explicit Track(const Detection& first) : filter(first.box), last(first) {}

  bool is_confirmed() const { return id != 0; }
  bool is_tentative() const { return id == 0; }
  bool is_in_sight() const { return id != 0 && missed_updates == 0; }
  /// In the current frame.
  bool is_matched() const { return unseen_frames == 0; }

  /// Once a frame. Where the detector ran, one of the next three follows.
  void predict();
  void follow(const Detection& detection);
  /// For an object that is not where its motion led.
  void restart_from(const Detection& detection);
  void miss();

  /// Its last detection, moved to the predicted box and clipped to the frame.
  Detection estimate(Size frame) const;
  /// How far from the predicted box it may be, in pixels.
  float drift(int skipped_frames) const;
  /// How far from its last box it may have got, whichever way it went.
  float reach() const;
  /// Whether it was last seen at an edge of the frame, and heading out.
  bool was_leaving(Size frame) const;

  BoxFilter filter;
  Detection last;
  Appearance appearance;
  std::int64_t id = 0;  ///< 0 until it is confirmed.
  int missed_updates = 0;
  int unseen_frames = 0;  ///< With those that the detector skipped.
  bool has_velocity = false;
  bool is_predictable = true;  ///< Whether its motion still says where it is.
};

}  // namespace framejet
