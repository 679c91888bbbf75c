#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "framejet/decoder.hpp"

namespace framejet {

struct TrackedDetection {
  Detection detection;
  std::int64_t track = 0;  ///< 0 while the detection belongs to no confirmed track.
  int index = -1;          ///< Its place among the detections, or -1 for an estimated box.
};

/// ByteTrack, with appearance where it is given. Each frame of one source goes, in order, to either
/// `update` or `coast`.
class ByteTracker {
 public:
  /// The least score worth detecting for it: weak boxes carry a track through an occlusion.
  static float least_useful_score(float score);

  /// `score` is the stage's threshold. A track may change its class, as from car to truck, but
  /// never to or from the one that `labels` calls "person".
  explicit ByteTracker(float score, std::span<const std::string> labels = {});
  ByteTracker(ByteTracker&&) noexcept;
  ByteTracker& operator=(ByteTracker&&) noexcept;
  ~ByteTracker();

  /// Returns what to report for the next frame, in the order of `detections` and clipped to `width`
  /// and `height`: all that reach the stage's threshold, and weaker ones that continue a track.
  /// `appearances` is empty, or has a unit vector or an empty span for each detection.
  std::vector<TrackedDetection> update(std::span<const Detection> detections, int width, int height,
                                       std::span<const std::span<const float>> appearances = {});
  /// For a frame that the detector skipped: the tracks that were in sight at the last update, where
  /// their motion puts them, unless that is off the frame.
  std::vector<TrackedDetection> coast(int width, int height);

  /// The confirmed tracks that have been dropped since the last call.
  std::vector<std::int64_t> take_ended();
  /// Drops every track, as at the end of a source.
  void end_all();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace framejet
