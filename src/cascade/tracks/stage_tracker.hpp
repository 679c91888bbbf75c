#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "cascade/job.hpp"
#include "tracking/byte_tracker.hpp"

namespace framejet {

/// Runs the multi-object tracker for one stage of one source, and links ROIs to their Tracks.
class StageTracker {
 public:
  /// `source` is the name for warnings.
  StageTracker(const StageNode& node, std::string source)
      : node_(node), source_(std::move(source)), tracker_(node.config.score, node.traits.labels) {}

  /// Assigns tracks to the stage's ROIs, or adds predicted ROIs on a skipped frame. The
  /// re-identification child's results must be in.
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
