#include "cascade/flow.hpp"

#include <algorithm>

namespace framejet {

Flow::Step Flow::add_step(Work work, std::vector<Step> after) {
  steps_.push_back({std::move(work), std::move(after)});
  return static_cast<Step>(steps_.size()) - 1;
}

void Flow::add(std::unique_ptr<Job> job) {
  job->serial = oldest_ + std::ssize(jobs_);
  jobs_.push_back(std::move(job));
}

bool Flow::try_next(Entry& step) {
  const std::int64_t position = step.next - oldest_;
  const auto is_done = [&](Step earlier) { return has_passed(earlier, step.next); };
  if (position == std::ssize(jobs_) || !std::ranges::all_of(step.after, is_done) ||
      !step.work(*jobs_[position])) {
    return false;
  }
  ++step.next;
  return true;
}

void Flow::advance() {
  // A step may wait for a later step's work on an earlier job, so one round is not enough.
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (Entry& step : steps_) {
      has_moved |= try_next(step);
    }
  }
}

std::unique_ptr<Job> Flow::take_finished() {
  const auto is_past_it = [&](const Entry& step) { return step.next > oldest_; };
  if (jobs_.empty() || !std::ranges::all_of(steps_, is_past_it)) {
    return nullptr;
  }
  std::unique_ptr<Job> job = std::move(jobs_.front());
  jobs_.pop_front();
  ++oldest_;
  return job;
}

}  // namespace framejet
