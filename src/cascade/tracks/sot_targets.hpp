#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "cascade/frame_window.hpp"

namespace framejet {

/// Pending `set_target` and `end_target` calls for one source. Thread-safe.
class TargetCommands {
 public:
  /// By track id: the new box, or none to end the target.
  using Commands = std::map<std::int64_t, std::optional<Box>>;

  void post(const StageNode& node, std::int64_t track, std::optional<Box> box) {
    const std::scoped_lock lock(mutex_);
    commands_[node.index][track] = box;
  }
  Commands take(const StageNode& node) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(commands_[node.index], {});
  }

 private:
  std::mutex mutex_;
  std::map<int, Commands> commands_;
};

/// The targets of one single-object tracking (SOT) stage in one source.
class SotTargets {
 public:
  /// `starters` are the stages that detect targets given by class. `source` is the configured name.
  SotTargets(Stage& stage, std::vector<const StageNode*> starters, const std::string& source,
             TargetCommands& commands, FrameWindow& window);

  const std::vector<const StageNode*>& starters() const { return starters_; }

  /// Queues a request per target. Returns false, to be retried, until earlier results are in.
  bool submit(Job& job);
  void collect(Job& job);
  std::vector<std::shared_ptr<Track>> end_all();

 private:
  struct Target {
    std::unique_ptr<SotState> sot_state;
    std::shared_ptr<Track> track;
    int class_id = 0;
    std::string label = "target";
    std::optional<Box> start;  ///< The box to reinitialise the tracker from in the next request.
  };

  Target& target_for(std::int64_t track);
  static RoiRequest request_for(Target& target, const Frame& frame);
  void apply_commands(Job& job);
  void start_due_targets(Job& job);
  const Object* best_free_object(Job& job, const std::string& label) const;

  Stage& stage_;
  std::vector<const StageNode*> starters_;
  TargetCommands& commands_;
  FrameWindow& window_;
  std::map<std::int64_t, const TargetConfig*> waiting_;  ///< Not yet started, by track id.
  std::map<std::int64_t, Target> targets_;
  bool is_in_flight_ = false;
  /// A `set_target` box refers to this frame, the latest that the caller can have seen.
  std::optional<Frame> last_frame_;
  StagePart restarts_;
};

}  // namespace framejet
