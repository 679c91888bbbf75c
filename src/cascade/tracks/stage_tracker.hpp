#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "cascade/job.hpp"
#include "tracking/byte_tracker.hpp"

namespace framejet {

/// The tracks of one stage in one source.
class StageTracker {
 public:
  /// `source` is its name, for messages.
  StageTracker(const StageNode& node, std::string source)
      : node_(node), source_(std::move(source)), tracker_(node.config.score, node.traits.labels) {}

  /// Gives the stage's subjects their tracks, or makes them from the tracks where it did not run.
  /// Its appearance child must have its answers.
  void update(Job& job);
  std::vector<std::shared_ptr<Track>> end_all();

 private:
  std::vector<TrackedDetection> track_detections(Job& job);
  std::vector<std::shared_ptr<Track>> take_ended();
  void warn_if_rate_is_too_low();

  const StageNode& node_;
  std::string source_;
  bool has_warned_ = false;
  ByteTracker tracker_;
  std::unordered_map<std::int64_t, std::shared_ptr<Track>> tracks_;
};

}  // namespace framejet
