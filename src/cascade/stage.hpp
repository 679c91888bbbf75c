#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/timing/latencies.hpp"
#include "base/timing/stopwatch.hpp"
#include "cascade/batcher.hpp"
#include "cascade/job.hpp"
#include "cascade/run_control.hpp"

namespace framejet {

class FrameWindow;

struct StageWork {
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
  double decode_seconds = 0;
  Latencies latencies;  ///< From a question to its answer.

  double device_seconds() const { return sample_seconds + infer_seconds + decode_seconds; }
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
  StageWork work() const;
  /// Whether a full batch is waiting for a slot.
  bool is_behind() const;

  /// Asks the questions of `part`, and tells `window` of each answer.
  void submit(Part& part, FrameWindow& window);

 private:
  friend class Feeding;

  struct Ticket {
    FrameWindow* window;
    Part* part;
    Look* look;
    Stopwatch age;
  };
  using Tickets = std::vector<Ticket>;

  template <typename Change>
  void change_batcher(Change change);
  /// Empty once `closing` says so.
  Tickets wait_for_batch(const std::stop_token& closing);
  void serve(int slot, const std::stop_token& closing);
  void answer(int slot, const Tickets& tickets, Cutter& cutter);
  void warn_if_cut_short(const Answer& answer);

  const StageNode& node_;
  std::unique_ptr<StageModel> model_;
  StageDevices devices_;
  RunControl& control_;
  std::atomic<bool> broken_ = false;

  mutable std::mutex mutex_;
  std::condition_variable_any due_changed_;
  Batcher<Ticket> batcher_;
  StageWork work_;
  bool has_warned_ = false;
  std::vector<std::jthread> workers_;
};

/// Tells stages, for as long as it lives, that more questions are about to come without any answer.
class Feeding {
 public:
  Feeding() = default;
  explicit Feeding(std::span<Stage* const> stages);
  Feeding(Feeding&& other) noexcept : stages_(std::exchange(other.stages_, {})) {}
  Feeding& operator=(Feeding other) noexcept {
    std::swap(stages_, other.stages_);
    return *this;
  }
  ~Feeding();

 private:
  std::span<Stage* const> stages_;
};

}  // namespace framejet
