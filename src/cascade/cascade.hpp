#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cascade/errands.hpp"
#include "cascade/targets.hpp"
#include "cascade/track_keeper.hpp"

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
  };

  Cascade(const Setup& setup, TargetOrders& orders);

  FrameWindow& window() { return window_; }

  // For the decoder.
  Feeding feed() const { return Feeding(first_stages_); }
  void admit(Frame frame);

  // For the conductor.
  /// Works until the oldest frame is complete; give it back to the window afterwards. Null once
  /// all work is done in a closed window, or if a stage has failed.
  std::unique_ptr<Job> next();
  /// After the last frame.
  std::vector<std::shared_ptr<Track>> end_tracks();
  bool has_failed() const { return has_failed_; }
  double busy_seconds() const { return busy_seconds_; }

 private:
  /// What this source keeps of one stage.
  struct Branch {
    Stage* stage = nullptr;
    /// When it last ran on what has no track. For a stage on frames, this is the decoder's.
    std::optional<Moment> beat;
    std::optional<TrackKeeper> keeper;
    std::optional<Targets> targets;
    std::optional<Errands> errands;
  };
  /// The steps of one flow after which each stage is done, by its index.
  using Ends = std::map<int, Flow::Step>;
  struct Wiring;

  void wire(Flow& flow, const StageNode* async_root);
  void wire_stage(const StageNode& node, Wiring& wiring);
  Flow::Work asking(const StageNode& node, Wiring& wiring);
  Flow::Work settling(const StageNode& node);
  bool is_answered(const Part& part);
  /// Nothing if the choice hangs on answers that are still to come.
  std::optional<std::vector<Subject*>> choose(const StageNode& node, Job& job,
                                              const std::function<bool(std::int64_t)>& is_settled);

  std::size_t tree_size_;
  std::vector<Stage*> first_stages_;
  FrameWindow window_;
  std::map<int, Branch> branches_;  ///< By the stage's index.
  std::deque<Ends> ends_;           ///< For each flow.
  Flow frames_;
  bool has_failed_ = false;
  double busy_seconds_ = 0;
};

}  // namespace framejet
