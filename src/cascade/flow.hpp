#pragma once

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

  Phase add_phase(Work work, std::vector<Phase> after);
  void put_after(Phase phase, Phase earlier) { phases_[phase].after.push_back(earlier); }
  bool has_passed(Phase phase, std::int64_t serial) const { return phases_[phase].next > serial; }

  void add(std::unique_ptr<Job> job);
  /// Runs every phase as far as it can go now.
  void advance();
  /// The oldest job if it has passed every phase, or else null.
  std::unique_ptr<Job> take_finished();
  std::size_t size() const { return jobs_.size(); }
  const std::deque<std::unique_ptr<Job>>& jobs() const { return jobs_; }

 private:
  struct Entry {
    Work work;
    std::vector<Phase> after;
    std::int64_t next = 0;  ///< The serial of the phase's next job.
  };

  bool try_next(Entry& phase);

  std::vector<Entry> phases_;
  std::deque<std::unique_ptr<Job>> jobs_;
  std::int64_t oldest_ = 0;
};

}  // namespace framejet
