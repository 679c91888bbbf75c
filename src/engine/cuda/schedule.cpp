#include "engine/cuda/schedule.hpp"

#include <algorithm>

#include "base/timing/trace.hpp"

namespace framejet {
namespace {

constexpr int kMaxStreams = 8;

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
      assignment_(assign_streams(plan.steps, overlaps ? kMaxStreams : 1)),
      started_(gpu),
      ended_(plan.steps.size()) {
  for (std::size_t i = 0; i < std::max<std::size_t>(assignment_.last_steps.size(), 1); ++i) {
    streams_.emplace_back(gpu);
  }
  for (std::size_t step = 0; step < plan.steps.size(); ++step) {
    names_.push_back(plan.graph.nodes[plan.steps[step].node].name);
    if (assignment_.steps[step].is_waited_for) {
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
    const StepStream& entry = assignment_.steps[step];
    cuda::Stream& own = entry.stream == 0 ? stream : streams_[entry.stream];
    if (entry.stream > 0 && entry.is_first && entry.waits_for.empty()) {
      own.wait(started_);
    }
    for (const int other : entry.waits_for) {
      own.wait(ended_[other]);
    }
    // Convolutions alternate direction, since the end of a tensor written last is still in L2.
    ran_backwards[step] = !steps_[step].after.empty() && ran_backwards[steps_[step].after.front()];
    const Launch* launch = schedule.find(step);
    if (launch != nullptr && (left_out.empty() || !left_out[step])) {
      ran_backwards[step] = launch->tactic.can_run_backwards && !ran_backwards[step];
      launch->enqueue(own, batch, overlaps_ && has_launched[entry.stream], ran_backwards[step]);
      has_launched[entry.stream] = true;
    }
    if (entry.is_waited_for) {
      own.record(ended_[step]);
    }
  }
  for (std::size_t i = 1; i < assignment_.last_steps.size(); ++i) {
    stream.wait(ended_[assignment_.last_steps[i]]);
  }
}

}  // namespace framejet
