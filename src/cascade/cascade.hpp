#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cascade/async_jobs.hpp"
#include "cascade/tracks/sot_targets.hpp"
#include "cascade/tracks/stage_tracker.hpp"

namespace framejet {

/// One source's frames on their way through a tree of stages. Its decoder admits them, and a second
/// thread, the conductor, does all that lies between one model's answers and the next's questions.
class Cascade {
 public:
  struct Setup {
    std::vector<Stage*> stages;      ///< Those that run on this source, parents first.
    std::size_t tree_size = 0;       ///< The others count too.
    std::string source;              ///< Its name in the configuration.
    std::shared_ptr<cuda::Gpu> gpu;  ///< Where its frames lie.
    Credits credits;
    /// After it, the first frame that needs a stage stays unfinished, with all that follow.
    StopGrace grace;
  };

  Cascade(const Setup& setup, TargetCommands& commands);

  FrameWindow& window() { return window_; }

  // For the decoder.
  BatchHold hold_batches() const { return BatchHold(first_stages_); }
  /// Once the window has credit.
  void admit(Frame frame);
  /// For a live source. Without credit the frame waits for it, unless a later one takes its place.
  /// Returns whether this one did that.
  bool offer(Frame frame);
  /// Returns whether a frame was waiting.
  bool withdraw_offer();
  /// The next frame to be admitted comes after the camera was down.
  void note_gap() { has_gap_ = true; }
  /// Waits until the last frame that was offered has been admitted.
  void admit_last_offer();

  // For the conductor.
  /// Works until the oldest frame is complete; `release` it afterwards. Null once
  /// all work is done in a closed window or given up, or if a stage has failed.
  std::unique_ptr<Job> next();
  void release(std::unique_ptr<Job> job);
  /// After the last frame.
  std::vector<std::shared_ptr<Track>> end_tracks();
  std::int64_t unfinished_frames() const { return std::ssize(frames_); }
  bool has_failed() const { return has_failed_; }
  double busy_seconds() const { return busy_seconds_; }

 private:
  /// What this source keeps of one stage.
  struct Branch {
    Stage* stage = nullptr;
    /// When it last ran on what has no track. For a stage on frames, this is the decoder's.
    std::optional<FrameStamp> last_run;
    std::optional<StageTracker> tracker;
    std::optional<SotTargets> targets;
    std::optional<AsyncJobs> async_jobs;
  };
  /// The steps of one flow after which each stage is done, by its index.
  using Ends = std::map<int, Flow::Phase>;
  struct Wiring;

  void wire(Flow& flow, const StageNode* async_root);
  void wire_stage(const StageNode& node, Wiring& wiring);
  Flow::Work submit_phase(const StageNode& node, Wiring& wiring);
  Flow::Work collect_phase(const StageNode& node);
  bool is_overloaded() const { return std::chrono::steady_clock::now() < overloaded_until_; }
  void admit_offer_if_possible();
  bool has_results(const StagePart& part);
  /// Nothing if the choice hangs on answers that are still to come.
  std::optional<std::vector<Roi*>> select_rois(
      const StageNode& node, Job& job, const std::function<bool(std::int64_t)>& is_collected);

  std::size_t tree_size_;
  std::vector<Stage*> first_stages_;
  FrameWindow window_;
  std::map<int, Branch> branches_;  ///< By the stage's index.
  std::deque<Ends> ends_;           ///< For each flow.
  Flow frames_;
  std::mutex offer_mutex_;
  std::condition_variable offer_taken_;
  std::optional<Frame> offered_;
  std::chrono::steady_clock::time_point overloaded_until_;  ///< For a while after a drop.
  std::atomic<bool> has_gap_ = false;
  bool has_failed_ = false;
  double busy_seconds_ = 0;
};

}  // namespace framejet
