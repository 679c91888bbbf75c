#include "cascade/flow.hpp"

#include <algorithm>

namespace framejet {

Flow::Phase Flow::add_phase(Work work, std::vector<Phase> after) {
  phases_.push_back({std::move(work), std::move(after)});
  return static_cast<Phase>(phases_.size()) - 1;
}

void Flow::add(std::unique_ptr<Job> job) {
  job->serial = oldest_ + std::ssize(jobs_);
  jobs_.push_back(std::move(job));
}

bool Flow::try_next(Entry& phase) {
  const std::int64_t position = phase.next - oldest_;
  const auto is_done = [&](Phase earlier) { return has_passed(earlier, phase.next); };
  if (position == std::ssize(jobs_) || !std::ranges::all_of(phase.after, is_done) ||
      !phase.work(*jobs_[position])) {
    return false;
  }
  ++phase.next;
  return true;
}

void Flow::advance() {
  // A phase may wait for a later phase of an earlier job, so repeat until nothing moves.
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (Entry& phase : phases_) {
      has_moved |= try_next(phase);
    }
  }
}

std::unique_ptr<Job> Flow::take_finished() {
  const auto is_past_it = [&](const Entry& phase) { return phase.next > oldest_; };
  if (jobs_.empty() || !std::ranges::all_of(phases_, is_past_it)) {
    return nullptr;
  }
  std::unique_ptr<Job> job = std::move(jobs_.front());
  jobs_.pop_front();
  ++oldest_;
  return job;
}

}  // namespace framejet
