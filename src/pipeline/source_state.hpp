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

/// Events per second over the last few seconds, in fixed memory. `now` is in seconds.
class RecentRate {
 public:
  void count(double now);
  double per_second(double now) const;

 private:
  static constexpr int kSeconds = 4;

  std::array<std::int64_t, kSeconds> counts_{};  ///< A ring, one entry per second.
  std::int64_t latest_second_ = 0;
  std::optional<double> first_;
};

/// One source's status and counters, shared with the threads that monitor it. Thread-safe.
class SourceState {
 public:
  explicit SourceState(SourceStatus status)
      : status_(std::move(status)), stats_{.summary = status_.summary} {}

  SourceStatus status() const;
  SourceStats stats() const;
  /// The source's load on its device, where a 30 fps camera is 1.
  double load() const;

  /// Calls `change(stats, status)` under the mutex. Edit `stats.summary`, not `status.summary`.
  template <typename Change>
  void update(Change change) {
    const std::scoped_lock lock(mutex_);
    change(stats_, status_);
  }
  void set_error(const std::string& message) {
    update([&](SourceStats& stats, SourceStatus&) { stats.summary.error = message; });
  }
  void note_record(const Scene& scene);
  void end();

  void set_keep_ratio(double share) { keep_ratio_ = share; }
  /// For the decoding thread: false for the share of frames that throttling skips.
  bool should_keep_next();

  /// See RunHandle::visit_next_frame. Rethrows what `visit` throws.
  bool visit_next_frame(const RunHandle::FrameVisitor& visit, std::chrono::milliseconds timeout,
                        const std::stop_token& stop);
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
  std::mutex visitors_mutex_;  ///< Held during a callback, so that its waiter cannot time out.
  std::condition_variable_any visitors_served_;
  std::vector<Visitor*> visitors_;
};

}  // namespace framejet
