#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "cascade/job.hpp"

namespace framejet {

/// Jobs that pass through steps. Each step takes them in the order in which they came, so whatever
/// it decides is the same however the answers were batched or delayed. No step ever blocks: one
/// that has to wait says so, and the others go on with later jobs.
class Flow {
 public:
  using Phase = int;
  /// Returns false if the job must wait. It is then offered again.
  using Work = std::function<bool(Job&)>;

  Phase add_phase(Work work, std::vector<Phase> after);
  void put_after(Phase phase, Phase earlier) { phases_[phase].after.push_back(earlier); }
  bool has_passed(Phase phase, std::int64_t serial) const { return phases_[phase].next > serial; }

  void add(std::unique_ptr<Job> job);
  /// Does all that can be done now.
  void advance();
  /// The oldest job if it has passed every step, and else null.
  std::unique_ptr<Job> take_finished();
  std::size_t size() const { return jobs_.size(); }
  const std::deque<std::unique_ptr<Job>>& jobs() const { return jobs_; }

 private:
  struct Entry {
    Work work;
    std::vector<Phase> after;
    std::int64_t next = 0;  ///< The serial of the job that it takes next.
  };

  bool try_next(Entry& phase);

  std::vector<Entry> phases_;
  std::deque<std::unique_ptr<Job>> jobs_;
  std::int64_t oldest_ = 0;
};

}  // namespace framejet
