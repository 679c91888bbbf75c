#include "engine/cuda/stream_assignment.hpp"

#include <algorithm>

namespace framejet {
namespace {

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

}  // namespace framejet
