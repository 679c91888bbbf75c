#pragma once

#include <span>
#include <vector>

#include "compiler/plan/plan.hpp"

namespace framejet {

/// Where a step runs. Lanes become streams, or the branches of a CUDA graph.
struct StepStream {
  int stream = 0;
  bool is_first = false;       ///< Nothing comes before it in its lane.
  std::vector<int> waits_for;  ///< Steps of other lanes.
  bool is_waited_for = false;  ///< By another lane, or by lane 0 at the end.
};

struct StreamAssignment {
  std::vector<StepStream> steps;
  std::vector<int> last_steps;  ///< Of each lane.
};

/// Spreads independent branches over at most `max_streams`.
StreamAssignment assign_streams(std::span<const Step> steps, int max_streams);

}  // namespace framejet
