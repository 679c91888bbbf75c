#include "engine/cuda/lanes.hpp"

#include <algorithm>

namespace framejet {
namespace {

/// For each lane, the last of its steps that is known to have ended; -1 for none.
using Progress = std::vector<int>;

/// Best is to follow a step that must be waited for anyway, next a lane that has nothing left to
/// do, next a new lane. Only when all are taken does a step queue behind unrelated work.
int choose_lane(const Step& step, const Progress& ended, const Lanes& lanes, int max_lanes) {
  const std::vector<int>& last = lanes.last_steps;
  for (const int before : step.after) {
    if (const int lane = lanes.steps[before].lane; last[lane] == before) {
      return lane;
    }
  }
  for (int lane = 0; lane < std::ssize(last); ++lane) {
    if (ended[lane] == last[lane]) {
      return lane;
    }
  }
  return std::ssize(last) < max_lanes
             ? static_cast<int>(last.size())
             : static_cast<int>(std::ranges::min_element(last) - last.begin());
}

void advance(Progress& progress, const Progress& other) {
  std::ranges::transform(progress, other, progress.begin(), std::ranges::max);
}

}  // namespace

Lanes assign_lanes(std::span<const Step> steps, int max_lanes) {
  Lanes lanes;
  std::vector<Progress> after_step;
  for (int index = 0; index < std::ssize(steps); ++index) {
    Progress ended(max_lanes, -1);
    for (const int before : steps[index].after) {
      advance(ended, after_step[before]);
    }
    LaneEntry entry{choose_lane(steps[index], ended, lanes, max_lanes)};
    entry.is_first = entry.lane == std::ssize(lanes.last_steps);
    if (entry.is_first) {
      lanes.last_steps.push_back(index);
    } else {
      advance(ended, after_step[lanes.last_steps[entry.lane]]);
      lanes.last_steps[entry.lane] = index;
    }
    for (const int before : steps[index].after) {
      if (lanes.steps[before].lane != entry.lane) {
        entry.waits_for.push_back(before);
        lanes.steps[before].is_waited_for = true;
      }
    }
    ended[entry.lane] = index;
    after_step.push_back(std::move(ended));
    lanes.steps.push_back(std::move(entry));
  }
  for (std::size_t lane = 1; lane < lanes.last_steps.size(); ++lane) {
    lanes.steps[lanes.last_steps[lane]].is_waited_for = true;
  }
  return lanes;
}

}  // namespace framejet
