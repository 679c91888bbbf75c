#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include "cascade/stage.hpp"

namespace framejet {

/// How much one source may have between decoding and output.
struct Credits {
  int frames = 1;
  std::int64_t bytes = 1;  ///< The frame that passes this is the last to be let in.

  int frames_of(std::int64_t frame_bytes) const;
};

/// So long after a stop, a source withdraws each question whose turn comes.
struct StopGrace {
  std::stop_token stop;
  std::chrono::milliseconds time{};
};

/// Where the threads meet that work on one source's frames: its decoder adds them within its
/// credits, the stages answer in any order, and its conductor sleeps until either has happened.
class FrameWindow {
 public:
  /// What the conductor wakes up to.
  struct Updates {
    std::vector<std::unique_ptr<Job>> jobs;
    bool is_closed = false;
    bool is_given_up = false;  ///< It is closed, and no further question will be answered.
    /// One batch wakes many sources at once. This holds the next stages' batches open for them all.
    BatchHold hold;
  };

  /// `later_stages` are those that the conductor asks.
  FrameWindow(Credits credits, std::vector<Stage*> later_stages, const StopGrace& grace);
  FrameWindow(const FrameWindow&) = delete;
  FrameWindow& operator=(const FrameWindow&) = delete;

  // For the decoder.
  bool has_credit() const;
  bool is_empty() const;
  void wait_for_credit();
  /// Until every frame has been released. False if the conductor has given up instead.
  bool wait_until_empty();
  /// The job is the conductor's from now on.
  void add(std::unique_ptr<Job> job);
  void close();

  // For the stages.
  void expect_results(StagePart& part);
  void note_result(StagePart& part, bool succeeded);
  /// For a question whose turn has come. If true, it needs no answer, and the window may be gone.
  bool withdraws(StagePart& part);

  // For the conductor.
  Updates take_updates(bool wait);
  /// Lets go of the frame's pixels, and returns its credit.
  void release(std::unique_ptr<Job> job);
  /// Waits until the window is closed, and no stage holds a question of it. Until then no job may
  /// be destroyed that is unfinished. The decoder gets all the credit that it needs to leave.
  void drain();

 private:
  using Clock = std::chrono::steady_clock;

  bool has_credit_locked() const;
  void mark_done(StagePart& part);
  void wake_scheduler();

  Credits credits_;
  std::vector<Stage*> later_stages_;
  std::atomic<Clock::time_point> gives_up_at_ = Clock::time_point::max();
  std::stop_callback<std::function<void()>> on_stop_;
  mutable std::mutex mutex_;
  std::condition_variable credit_returned_;
  std::condition_variable updated_;
  Credits held_{0, 0};
  std::int64_t pending_ = 0;
  Updates updates_;
  bool has_updates_ = false;
  bool is_sleeping_ = false;
  bool is_draining_ = false;
  bool has_withdrawn_ = false;
};

}  // namespace framejet
