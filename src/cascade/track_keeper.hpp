#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "cascade/job.hpp"
#include "tracking/byte_tracker.hpp"

namespace framejet {

/// The tracks of one stage in one source.
class TrackKeeper {
 public:
  explicit TrackKeeper(const StageNode& node)
      : node_(node), tracker_(node.config.score, node.traits.labels) {}

  /// Gives the stage's subjects their tracks, or makes them from the tracks where it did not run.
  /// Its appearance child must have its answers.
  void update(Job& job);
  std::vector<std::shared_ptr<Track>> end_all();

 private:
  std::vector<TrackedDetection> follow_detections(Job& job);
  std::vector<std::shared_ptr<Track>> take_ended();

  const StageNode& node_;
  ByteTracker tracker_;
  std::unordered_map<std::int64_t, std::shared_ptr<Track>> tracks_;
};

}  // namespace framejet
