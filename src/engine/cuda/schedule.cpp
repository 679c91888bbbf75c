#include "engine/cuda/schedule.hpp"

#include <algorithm>

#include "base/timing/trace.hpp"

namespace framejet {
namespace {

constexpr int kMaxLanes = 8;

}  // namespace

const Launch* Schedule::find(int step) const {
  if (const auto pair = pairs.find(step); pair != pairs.end()) {
    return &pair->second;
  }
  return first_steps.contains(step) ? nullptr : &alone[step];
}

Dispatcher::Dispatcher(const std::shared_ptr<cuda::Gpu>& gpu, const Plan& plan, bool overlaps)
    : overlaps_(overlaps),
      steps_(plan.steps),
      lanes_(assign_lanes(plan.steps, overlaps ? kMaxLanes : 1)),
      started_(gpu),
      ended_(plan.steps.size()) {
  for (std::size_t lane = 0; lane < std::max<std::size_t>(lanes_.last_steps.size(), 1); ++lane) {
    streams_.emplace_back(gpu);
  }
  for (std::size_t step = 0; step < plan.steps.size(); ++step) {
    names_.push_back(plan.graph.nodes[plan.steps[step].node].name);
    if (lanes_.steps[step].is_waited_for) {
      ended_[step] = cuda::Event(gpu);
    }
  }
}

void Dispatcher::enqueue(cuda::Stream& stream, const Schedule& schedule, int batch,
                         const std::vector<bool>& left_out) {
  std::vector<bool> has_launched(streams_.size());
  std::vector<bool> ran_backwards(steps_.size());
  stream.record(started_);
  for (int step = 0; step < std::ssize(steps_); ++step) {
    const TraceRange range(names_[step].c_str());
    const LaneEntry& entry = lanes_.steps[step];
    cuda::Stream& lane = entry.lane == 0 ? stream : streams_[entry.lane];
    if (entry.lane > 0 && entry.is_first && entry.waits_for.empty()) {
      lane.wait(started_);
    }
    for (const int other : entry.waits_for) {
      lane.wait(ended_[other]);
    }
    // Of a tensor that is too large for the L2 cache, the end that was written last is still there.
    ran_backwards[step] = !steps_[step].after.empty() && ran_backwards[steps_[step].after.front()];
    const Launch* launch = schedule.find(step);
    if (launch != nullptr && (left_out.empty() || !left_out[step])) {
      ran_backwards[step] = launch->tactic.can_run_backwards && !ran_backwards[step];
      launch->enqueue(lane, batch, overlaps_ && has_launched[entry.lane], ran_backwards[step]);
      has_launched[entry.lane] = true;
    }
    if (entry.is_waited_for) {
      lane.record(ended_[step]);
    }
  }
  for (std::size_t lane = 1; lane < lanes_.last_steps.size(); ++lane) {
    stream.wait(ended_[lanes_.last_steps[lane]]);
  }
}

}  // namespace framejet
