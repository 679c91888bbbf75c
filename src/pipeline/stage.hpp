#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "inference/stage_model.hpp"
#include "pipeline/batcher.hpp"
#include "pipeline/frame_window.hpp"
#include "pipeline/meter.hpp"
#include "pipeline/run_control.hpp"

namespace framejet {

/// Gathers frames from any number of sources into batches, and runs them on a detector with one
/// thread for each of its slots. Every ticket is answered, or failed if the detector throws.
class Stage {
 public:
  Stage(StageConfig config, ModelTraits traits, std::unique_ptr<StageModel> detector,
        RunControl& control);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  const StageConfig& config() const { return config_; }
  const StageModel& detector() const { return *detector_; }
  const std::vector<std::string>& labels() const { return traits_.labels; }
  StageWork work() const;

  /// A source counts as a feeder while it has frames to read and the credit to do so.
  void add_feeder();
  void remove_feeder();
  void submit(FrameWindow::Ticket ticket);

 private:
  using Tickets = std::vector<FrameWindow::Ticket>;

  template <typename Change>
  void change_batcher(Change change);
  /// Empty once `closing` says so.
  Tickets wait_for_batch(const std::stop_token& closing);
  void serve(int slot, const std::stop_token& closing);
  AnsweredBatch detect(int slot, const Tickets& tickets);

  StageConfig config_;
  ModelTraits traits_;
  std::unique_ptr<StageModel> detector_;
  RunControl& control_;
  std::atomic<bool> broken_ = false;

  mutable std::mutex mutex_;
  std::condition_variable_any due_changed_;
  Batcher<FrameWindow::Ticket> batcher_;
  StageWork work_;
  std::vector<std::jthread> workers_;
};

}  // namespace framejet
