#pragma once

#include <array>
#include <deque>
#include <mutex>

#include "framejet/status.hpp"

namespace framejet {

/// What a status tells of all sources together, in fixed memory. Any thread may call it.
class EventLog {
 public:
  enum class Step { kDecode, kStages, kTrack, kOutput, kTotal };

  void note(Step step, double seconds);
  void note(const Event& event);
  /// Its steps and recent events.
  void fill(Status& status) const;

 private:
  mutable std::mutex mutex_;
  std::array<Histogram, static_cast<int>(Step::kTotal) + 1> steps_;
  std::deque<Event> events_;
};

}  // namespace framejet
