#pragma once

// A short kernel that is timed alone finds its weights in the cache and the GPU to itself. In the
// network it finds neither, and where its blocks land depends on what still runs. So the last word
// goes to the time of the whole network.

#include <functional>
#include <span>
#include <vector>

#include "cuda/stream.hpp"

namespace framejet {

/// How a kernel follows the one before it.
enum class Start {
  kEarly,
  /// Early, but with so much shared memory that its blocks cannot crowd into the multiprocessors
  /// that happen to be free first.
  kSpread,
  kLate,  ///< Once that has ended.
};

/// What the entrants of one contest run.
struct Choice {
  static constexpr int kNone = -1;  ///< For a pair whose layers run apart.

  int tactic = 0;
  Start start = Start::kEarly;

  bool operator==(const Choice&) const = default;
};

/// By contest.
using Choices = std::vector<Choice>;

/// Takes the fastest of `openings`, and then tries each contest's `alternatives` in turn, for a few
/// seconds at most. `record` makes the network.
Choices tune_end_to_end(std::span<const Choices> seeds, std::span<const Choices> alternatives,
                        cuda::Stream& stream,
                        const std::function<cuda::CudaGraph(const Choices&)>& capture);

}  // namespace framejet
