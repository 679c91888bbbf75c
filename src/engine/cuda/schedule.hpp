#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/cuda/linker.hpp"
#include "engine/cuda/stream_assignment.hpp"

namespace framejet {

/// What runs a plan at one batch size.
struct Schedule {
  std::vector<Launch> alone;    ///< By step. Those of pairs serve for looking between layers.
  std::map<int, Launch> pairs;  ///< By their second step.
  std::set<int> first_steps;    ///< Of the pairs.

  /// Null for the first step of a pair.
  const Launch* find(int step) const;
  bool is_in_pair(int step) const { return first_steps.contains(step) || pairs.contains(step); }
};

/// Queues the steps of a plan, with its branches on streams of their own.
class Dispatcher {
 public:
  Dispatcher(const std::shared_ptr<cuda::Gpu>& gpu, const Plan& plan, bool overlaps);

  /// The first lane runs on the caller's stream, which leaves this one for building and profiling.
  cuda::Stream& spare_stream() { return streams_[0]; }
  std::span<const Step> steps() const { return steps_; }
  const std::string& name(int step) const { return names_.at(step); }

  /// `left_out` is empty, or by step.
  void enqueue(cuda::Stream& stream, const Schedule& schedule, int batch,
               const std::vector<bool>& left_out = {});

 private:
  bool overlaps_;
  std::vector<Step> steps_;
  std::vector<std::string> names_;
  StreamAssignment assignment_;
  std::vector<cuda::Stream> streams_;  ///< By lane.
  cuda::Event started_;
  std::vector<cuda::Event> ended_;  ///< By step, for those that another lane waits for.
};

}  // namespace framejet
