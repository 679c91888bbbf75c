#include "engine/cuda/schedule.hpp"

#include <algorithm>

#include "base/timing/trace.hpp"

namespace framejet {
namespace {

constexpr int kMaxStreams = 8;

/// For each stream, the last of its steps that is known to have finished; -1 for none.
using Progress = std::vector<int>;

/// Prefers a stream that ends in one of the step's dependencies, then an idle stream, then a new
/// one. Only when all streams are in use does a step queue behind unrelated work.
int choose_stream(const Step& step, const Progress& ended, const StreamAssignment& assignment,
                  int max_streams) {
  const std::vector<int>& last = assignment.last_steps;
  for (const int before : step.after) {
    if (const int stream = assignment.steps[before].stream; last[stream] == before) {
      return stream;
    }
  }
  for (int stream = 0; stream < std::ssize(last); ++stream) {
    if (ended[stream] == last[stream]) {
      return stream;
    }
  }
  return std::ssize(last) < max_streams
             ? static_cast<int>(last.size())
             : static_cast<int>(std::ranges::min_element(last) - last.begin());
}

void advance(Progress& progress, const Progress& other) {
  std::ranges::transform(progress, other, progress.begin(), std::ranges::max);
}

}  // namespace

const Launch* Schedule::find(int step) const {
  if (const auto pair = pairs.find(step); pair != pairs.end()) {
    return &pair->second;
  }
  return first_steps.contains(step) ? nullptr : &alone[step];
}

StreamAssignment assign_streams(std::span<const Step> steps, int max_streams) {
  StreamAssignment assignment;
  std::vector<Progress> after_step;
  for (int index = 0; index < std::ssize(steps); ++index) {
    Progress ended(max_streams, -1);
    for (const int before : steps[index].after) {
      advance(ended, after_step[before]);
    }
    StepStream entry{choose_stream(steps[index], ended, assignment, max_streams)};
    entry.is_first = entry.stream == std::ssize(assignment.last_steps);
    if (entry.is_first) {
      assignment.last_steps.push_back(index);
    } else {
      advance(ended, after_step[assignment.last_steps[entry.stream]]);
      assignment.last_steps[entry.stream] = index;
    }
    for (const int before : steps[index].after) {
      if (assignment.steps[before].stream != entry.stream) {
        entry.waits_for.push_back(before);
        assignment.steps[before].is_waited_for = true;
      }
    }
    ended[entry.stream] = index;
    after_step.push_back(std::move(ended));
    assignment.steps.push_back(std::move(entry));
  }
  for (std::size_t stream = 1; stream < assignment.last_steps.size(); ++stream) {
    assignment.steps[assignment.last_steps[stream]].is_waited_for = true;
  }
  return assignment;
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
    // Convolutions alternate their pixel order, to read first what was just written and is in L2.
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
