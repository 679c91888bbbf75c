#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <mutex>

#include "framejet/status.hpp"

namespace framejet {

/// The run's latest events and per-step latency histograms, in fixed memory. Thread-safe.
class EventLog {
 public:
  enum class Step { kDecode, kStages, kTrack, kOutput, kTotal };

  void note(Step step, double seconds) {
    const auto& bounds = Histogram::kBoundsSeconds;
    const std::scoped_lock lock(mutex_);
    Histogram& times = steps_[static_cast<int>(step)];
    ++times.counts[std::ranges::lower_bound(bounds, seconds) - bounds.begin()];
    times.sum_seconds += seconds;
  }

  void note(const Event& event) {
    constexpr std::size_t kMaxEvents = 100;
    const std::scoped_lock lock(mutex_);
    if (events_.size() == kMaxEvents) {
      events_.pop_front();
    }
    events_.push_back(event);
  }

  void fill(Status& status) const {
    constexpr const char* kNames[] = {"decode", "stages", "track", "output", "total"};
    const std::scoped_lock lock(mutex_);
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      status.steps.push_back({kNames[step], steps_[step]});
    }
    status.recent_events.assign(events_.begin(), events_.end());
  }

 private:
  mutable std::mutex mutex_;
  std::array<Histogram, static_cast<int>(Step::kTotal) + 1> steps_;
  std::deque<Event> events_;
};

}  // namespace framejet
