#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/cuda/linker.hpp"
#include "engine/cuda/stream_assignment.hpp"

namespace framejet {

/// The launches that run a plan at one batch size.
struct Schedule {
  std::vector<Launch> alone;    ///< Unfused, by step. Paired steps have one too, for tracing.
  std::map<int, Launch> pairs;  ///< Fused pairs, by their second step.
  std::set<int> first_steps;    ///< The pairs' first steps.

  /// The launch that runs at `step`; null for the first step of a pair.
  const Launch* find(int step) const;
  bool is_in_pair(int step) const { return first_steps.contains(step) || pairs.contains(step); }
};

/// Queues the steps of a plan, with independent branches on separate streams.
class Dispatcher {
 public:
  Dispatcher(const std::shared_ptr<cuda::Gpu>& gpu, const Plan& plan, bool overlaps);

  /// The caller's stream stands in for stream 0, which leaves this one free for tuning.
  cuda::Stream& spare_stream() { return streams_[0]; }
  std::span<const Step> steps() const { return steps_; }
  const std::string& name(int step) const { return names_.at(step); }

  /// `left_out` marks the steps to skip, and may be empty.
  void enqueue(cuda::Stream& stream, const Schedule& schedule, int batch,
               const std::vector<bool>& left_out = {});

 private:
  bool overlaps_;
  std::vector<Step> steps_;
  std::vector<std::string> names_;
  StreamAssignment assignment_;
  std::vector<cuda::Stream> streams_;
  cuda::Event started_;
  std::vector<cuda::Event> ended_;  ///< By step; only for steps that another stream waits for.
};

}  // namespace framejet
