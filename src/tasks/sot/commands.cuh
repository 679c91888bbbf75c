#pragma once

// What the host and the kernels of following_kernel.cuh agree on.

#include "preprocess/sampling.cuh"
#include "tasks/sot/search.cuh"

namespace framejet::sot {

/// The start of a target's device memory. Its template follows, laid out as the engine reads it.
struct alignas(256) DeviceState {
  Target target;
  Target previous;  ///< As it was before its last order.
};

/// One item of a batch.
struct Command {
  sampling::Job picture;  ///< Its matrix starts from the upright picture.
  FrameShape frame;
  DeviceState* memory;  ///< Null for an item that only fills the batch.
  bool starts;
  bool repeats;  ///< The last order's update is void, and this one takes its place.
  SpanBox start;
};

}  // namespace framejet::sot
