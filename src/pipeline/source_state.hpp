#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <stop_token>
#include <vector>

#include "pipeline/stats/run_stats.hpp"
#include "server/run_handle.hpp"
#include "sinks/pictures/annotator.hpp"

namespace framejet {

/// How many a second there were of late, in fixed memory. Times are seconds from any start.
class RecentRate {
 public:
  void count(double now);
  double per_second(double now) const;

 private:
  static constexpr int kSeconds = 4;

  std::array<std::int64_t, kSeconds> counts_{};  ///< By the whole second, in a ring.
  std::int64_t latest_second_ = 0;
  std::optional<double> first_;
};

/// Where one source's two threads meet those that watch and steer it. Any thread may call it.
class SourceState {
 public:
  /// Its counts are still 0.
  explicit SourceState(SourceStatus status)
      : status_(std::move(status)), stats_{.summary = status_.summary} {}

  SourceStatus status() const;
  SourceStats stats() const;
  bool has_ended() const { return has_ended_; }
  /// On its device, in cameras of 30 frames a second.
  double load() const;

  /// Calls `change` with its work and its status, whose own `summary` is not used.
  template <typename Change>
  void update(Change change) {
    const std::scoped_lock lock(mutex_);
    change(stats_, status_);
  }
  void note_record(const Scene& scene);
  /// As failed, if it has an error.
  void end();

  void set_keep_ratio(double share) { keep_ratio_ = share; }
  /// For the decoding thread: whether the next frame is within the share.
  bool should_keep_next();

  /// As Running::visit_next_frame. It throws what `visit` throws.
  bool visit_next_frame(const RunHandle::FrameVisitor& visit, std::chrono::milliseconds timeout,
                        const std::stop_token& stop);
  /// To those who wait.
  void serve_visitors(const Scene& scene, const std::shared_ptr<cuda::Gpu>& gpu);

 private:
  struct Visitor {
    const RunHandle::FrameVisitor& visit;
    bool is_done = false;
    std::exception_ptr failure;
  };

  Stopwatch stopwatch_;
  mutable std::mutex mutex_;
  SourceStatus status_;
  SourceStats stats_;
  RecentRate records_;
  double period_seconds_ = 0;

  std::atomic<double> keep_ratio_ = 1;
  double keep_credit_ = 0;

  std::atomic<bool> has_ended_ = false;
  std::atomic<bool> has_visitors_ = false;
  std::mutex visitors_mutex_;  ///< Held during a look, so that its caller cannot leave.
  std::condition_variable_any visitors_served_;
  std::vector<Visitor*> visitors_;
};

}  // namespace framejet
