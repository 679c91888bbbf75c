#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "framejet/decoder.hpp"
#include "framejet/preprocess.hpp"

namespace framejet {

struct TrackedDetection {
  Detection detection;
  std::int64_t track = 0;  ///< 0 while the detection belongs to no confirmed track.
  int index = -1;          ///< Its place among the detections, or -1 for an estimated box.
};

/// ByteTrack, with appearance where it is given. It is updated, in order, with the frames of one
/// source that the detector ran on, and knows of the others only by the time that has passed.
class ByteTracker {
 public:
  /// The least score worth detecting for it: weak boxes carry a track through an occlusion.
  static float min_useful_score(float score);

  /// `score` is the stage's threshold. A track may change its class, as from car to truck, but
  /// never to or from the one that `labels` calls "person".
  explicit ByteTracker(float score, std::span<const std::string> labels = {});
  ByteTracker(ByteTracker&&) noexcept;
  ByteTracker& operator=(ByteTracker&&) noexcept;
  ~ByteTracker();

  /// Returns what to report for the frame at `time`, in the order of `detections` and clipped to
  /// `frame`: all that reach the stage's threshold, and weaker ones that continue a track.
  /// `appearances` is empty, or has a unit vector or an empty span for each detection.
  std::vector<TrackedDetection> update(double time, Size frame,
                                       std::span<const Detection> detections,
                                       std::span<const std::span<const float>> appearances = {});
  /// For a frame that the detector skipped: the tracks that were in sight at the last update, where
  /// their motion puts them at `time`, unless that is off the frame.
  std::vector<TrackedDetection> estimate(double time, Size frame) const;

  /// Whether objects have moved too far between updates to be tracked, at any time so far.
  bool is_rate_too_low() const;

  /// The confirmed tracks that have been dropped since the last call.
  std::vector<std::int64_t> take_ended();
  /// Drops every track, as at the end of a source.
  void end_all();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace framejet
