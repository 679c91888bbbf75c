#include "pipeline/stats/event_log.hpp"

#include <algorithm>

namespace framejet {

void EventLog::note(Step step, double seconds) {
  const auto& bounds = Histogram::kBoundsSeconds;
  const std::scoped_lock lock(mutex_);
  Histogram& times = steps_[static_cast<int>(step)];
  ++times.counts[std::ranges::lower_bound(bounds, seconds) - bounds.begin()];
  times.sum_seconds += seconds;
}

void EventLog::note(const Event& event) {
  constexpr std::size_t kMaxEvents = 100;
  const std::scoped_lock lock(mutex_);
  if (events_.size() == kMaxEvents) {
    events_.pop_front();
  }
  events_.push_back(event);
}

void EventLog::fill(Status& status) const {
  constexpr const char* kNames[] = {"decode", "stages", "track", "output", "total"};
  const std::scoped_lock lock(mutex_);
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    status.steps.push_back({kNames[step], steps_[step]});
  }
  status.recent_events.assign(events_.begin(), events_.end());
}

}  // namespace framejet
