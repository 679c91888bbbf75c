#pragma once

#include <array>
#include <deque>
#include <mutex>

#include "framejet/status.hpp"

namespace framejet {

/// The run's latest events and per-step latency histograms, in fixed memory. Thread-safe.
class EventLog {
 public:
  enum class Step { kDecode, kStages, kTrack, kOutput, kTotal };

  void note(Step step, double seconds);
  void note(const Event& event);
  /// Sets `status.steps` and `status.recent_events`.
  void fill(Status& status) const;

 private:
  mutable std::mutex mutex_;
  std::array<Histogram, static_cast<int>(Step::kTotal) + 1> steps_;
  std::deque<Event> events_;
};

}  // namespace framejet
