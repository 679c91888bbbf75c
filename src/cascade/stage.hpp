#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/timing/latency_histogram.hpp"
#include "base/timing/stopwatch.hpp"
#include "cascade/batcher.hpp"
#include "cascade/job.hpp"
#include "cascade/run_control.hpp"

namespace framejet {

class FrameWindow;

struct StageStats {
  std::string name;
  std::string device;
  int slots = 1;
  int max_batch = 1;
  std::int64_t batches = 0;
  std::int64_t items = 0;
  std::int64_t bytes_to_host = 0;
  double busy_seconds = 0;  ///< That slots spent in the model, by the host's clock.
  double sample_seconds = 0;
  double infer_seconds = 0;
  double postprocess_seconds = 0;
  LatencyHistogram latencies;  ///< From a question to its answer.

  double device_seconds() const { return sample_seconds + infer_seconds + postprocess_seconds; }
};

/// Where a stage's pixels lie, and where its model wants them. Null stands for host memory.
struct StageDevices {
  std::shared_ptr<cuda::Gpu> frames;
  std::shared_ptr<cuda::Gpu> model;
  std::string name;  ///< Of the model's.
};

/// Gathers questions from any number of sources into batches, and puts them to a model with one
/// thread for each of its slots. Every one is answered, withdrawn by its source, or failed if the
/// model throws.
class Stage {
 public:
  Stage(const StageNode& node, std::unique_ptr<StageModel> model, StageDevices devices,
        RunControl& control);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  const StageNode& node() const { return node_; }
  StageModel& model() const { return *model_; }
  StageStats stats() const;
  /// Whether a full batch is waiting for a slot.
  bool is_behind() const;

  /// Asks the questions of `part`, and tells `window` of each answer.
  void submit(StagePart& part, FrameWindow& window);

 private:
  friend class BatchHold;

  struct QueuedRequest {
    FrameWindow* window;
    StagePart* part;
    RoiRequest* request;
    Stopwatch age;
  };
  using Batch = std::vector<QueuedRequest>;

  template <typename Change>
  void change_batcher(Change change);
  /// Empty once `closing` says so.
  Batch wait_for_batch(const std::stop_token& closing);
  void serve(int slot, const std::stop_token& closing);
  void run_batch(int slot, const Batch& items, CropCopier& copier);
  void warn_if_cut_short(const InferenceResult& result);

  const StageNode& node_;
  std::unique_ptr<StageModel> model_;
  StageDevices devices_;
  RunControl& control_;
  std::atomic<bool> broken_ = false;

  mutable std::mutex mutex_;
  std::condition_variable_any due_changed_;
  Batcher<QueuedRequest> batcher_;
  StageStats stats_;
  bool has_warned_ = false;
  std::vector<std::jthread> workers_;
};

/// Tells stages, for as long as it lives, that more questions are about to come without any answer.
class BatchHold {
 public:
  BatchHold() = default;
  explicit BatchHold(std::span<Stage* const> stages);
  BatchHold(BatchHold&& other) noexcept : stages_(std::exchange(other.stages_, {})) {}
  BatchHold& operator=(BatchHold other) noexcept {
    std::swap(stages_, other.stages_);
    return *this;
  }
  ~BatchHold();

 private:
  std::span<Stage* const> stages_;
};

}  // namespace framejet
