#pragma once

// End-to-end tuning. A short kernel timed alone has its weights in the cache and the GPU to itself.
// In the network it has neither, and the placement of its blocks depends on what still runs. So the
// final choice is made by timing the whole network.

#include <functional>
#include <span>
#include <vector>

#include "cuda/stream.hpp"

namespace framejet {

/// When a kernel starts, relative to the previous one.
enum class Start {
  kEarly,
  /// Early, but with so much shared memory that its blocks cannot crowd onto the first free SMs.
  kSpread,
  kLate,  ///< After the previous kernel has ended.
};

/// The tactic and start mode for one group of identical layers.
struct Choice {
  static constexpr int kNone = -1;  ///< As `tactic`: leave this pair of layers unfused.

  int tactic = 0;
  Start start = Start::kEarly;

  bool operator==(const Choice&) const = default;
};

/// By tuning group.
using Choices = std::vector<Choice>;

/// A greedy search of a few seconds at most: takes the fastest of `seeds`, then tries each group's
/// `alternatives` in turn. `capture` makes the network's CUDA graph.
Choices tune_end_to_end(std::span<const Choices> seeds, std::span<const Choices> alternatives,
                        cuda::Stream& stream,
                        const std::function<cuda::CudaGraph(const Choices&)>& capture);

}  // namespace framejet
