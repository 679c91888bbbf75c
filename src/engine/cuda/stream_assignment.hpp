#pragma once

#include <span>
#include <vector>

#include "compiler/plan/plan.hpp"

namespace framejet {

/// Where one step of a plan runs. Under capture, streams become the branches of a CUDA graph.
struct StepStream {
  int stream = 0;
  bool is_first = false;       ///< First on its stream.
  std::vector<int> waits_for;  ///< Steps on other streams.
  bool is_waited_for = false;  ///< By another stream, or by stream 0 at the end.
};

struct StreamAssignment {
  std::vector<StepStream> steps;
  std::vector<int> last_steps;  ///< By stream.
};

/// Spreads a plan's independent branches over at most `max_streams`.
StreamAssignment assign_streams(std::span<const Step> steps, int max_streams);

}  // namespace framejet
