#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "base/timing/stopwatch.hpp"
#include "cascade/crop_copier.hpp"
#include "cascade/stage_tree.hpp"
#include "cascade/tracks/ownership.hpp"
#include "cascade/tracks/track_state.hpp"

namespace framejet {

/// What a stage can run on: an object, or the whole frame.
struct Roi {
  Object object;
  Roi* owner = nullptr;  ///< Whose child it is.
  /// The track that it is or lies within, and what that track remembers of it. Null outside one.
  std::shared_ptr<Track> track;
  std::shared_ptr<TrackState> state;
  bool is_visible = true;   ///< If not, no stage runs on it: it is only remembered, or lost.
  bool is_dropped = false;  ///< The tracker had no use for it, or it is another parent's.
};

/// One run of a model on a subject. Text of two rows takes two in a row.
struct RoiRequest {
  Roi* roi = nullptr;
  Region region;  ///< Of the whole frame, whichever pixels the question reads.
  InferenceRequest input;
  InferenceResult result;
};

/// One stage's share of a job.
struct StagePart {
  std::vector<RoiRequest> requests;
  std::atomic<int> pending = 0;
  std::atomic<bool> failed = false;
  std::atomic<bool> withdrawn = false;  ///< Its source gave up before a stage got to it.
  std::deque<Roi> rois;                 ///< What it found. A deque never moves its elements.
  std::vector<std::shared_ptr<Track>> ended;
  /// The stage does not run on this frame: by its `interval`, or because nothing fills in for its
  /// input's.
  bool is_skipped = false;
  std::vector<ChildClaim> rivals;  ///< For an async job, which lacks its subject's neighbours.
};

/// One frame on its way through the stages. Only one thread has it at a time, but for the answers.
struct Job {
  Job(Frame its_frame, std::size_t stages) : frame(std::move(its_frame)), parts(stages) {
    const Size size = frame.picture.upright_size();
    whole.emplace_back().object.box = {0, 0, static_cast<float>(size.width),
                                       static_cast<float>(size.height)};
  }

  Size size() const { return frame.picture.upright_size(); }
  StagePart& part(const StageNode& node) { return parts[node.index]; }
  /// The objects of `node`, or for null the whole frame.
  std::deque<Roi>& rois(const StageNode* node) {
    return node != nullptr ? part(*node).rois : whole;
  }

  Frame frame;
  /// Async work keeps this in place of the frame's pixels.
  std::optional<CropCopy> crop;
  std::int64_t serial = 0;  ///< Its position in its flow.
  std::chrono::steady_clock::time_point begun =
      frame.arrival.value_or(std::chrono::steady_clock::now());
  Stopwatch age;
  double track_seconds = 0;  ///< That its trackers took.
  bool follows_gap = false;  ///< Its camera was down, so no track runs on into it.
  std::deque<Roi> whole;
  std::vector<StagePart> parts;  ///< By the stages' indexes.
};

}  // namespace framejet
