#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "cascade/job.hpp"

namespace framejet {

/// A dependency graph of phases that jobs pass through. Each phase takes jobs in arrival order, so
/// its decisions do not depend on batching or timing. No phase blocks, so others can run ahead.
class Flow {
 public:
  using Phase = int;
  /// Returns false if the job is not ready; the phase is then retried.
  using Work = std::function<bool(Job&)>;

  Phase add_phase(Work work, std::vector<Phase> after) {
    phases_.push_back({std::move(work), std::move(after)});
    return static_cast<Phase>(phases_.size()) - 1;
  }

  void put_after(Phase phase, Phase earlier) { phases_[phase].after.push_back(earlier); }
  bool has_passed(Phase phase, std::int64_t serial) const { return phases_[phase].next > serial; }

  void add(std::unique_ptr<Job> job) {
    job->serial = oldest_ + std::ssize(jobs_);
    jobs_.push_back(std::move(job));
  }

  void advance() {
    // A phase may wait for a later phase of an earlier job, so repeat until nothing moves.
    for (bool has_moved = true; has_moved;) {
      has_moved = false;
      for (Entry& phase : phases_) {
        has_moved |= try_next(phase);
      }
    }
  }

  std::unique_ptr<Job> take_finished() {
    const auto is_past_it = [&](const Entry& phase) { return phase.next > oldest_; };
    if (jobs_.empty() || !std::ranges::all_of(phases_, is_past_it)) {
      return nullptr;
    }
    std::unique_ptr<Job> job = std::move(jobs_.front());
    jobs_.pop_front();
    ++oldest_;
    return job;
  }

  std::size_t size() const { return jobs_.size(); }
  const std::deque<std::unique_ptr<Job>>& jobs() const { return jobs_; }

 private:
  struct Entry {
    Work work;
    std::vector<Phase> after;
    std::int64_t next = 0;  ///< The Job::serial that this phase takes next.
  };

  bool try_next(Entry& phase) {
    const std::int64_t position = phase.next - oldest_;
    const auto is_done = [&](Phase earlier) { return has_passed(earlier, phase.next); };
    if (position == std::ssize(jobs_) || !std::ranges::all_of(phase.after, is_done) ||
        !phase.work(*jobs_[position])) {
      return false;
    }
    ++phase.next;
    return true;
  }

  std::vector<Entry> phases_;
  std::deque<std::unique_ptr<Job>> jobs_;
  std::int64_t oldest_ = 0;
};

}  // namespace framejet
