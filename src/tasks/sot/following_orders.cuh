#pragma once

// What the host and the kernels of following_kernel.cuh agree on.

#include "preprocess/sampling.cuh"
#include "tasks/sot/following.cuh"

namespace framejet::following {

/// The start of a target's device memory. Its template follows, laid out as the engine reads it.
struct alignas(256) Memory {
  Target target;
  Target previous;  ///< As it was before its last order.
};

/// One item of a batch.
struct Order {
  sampling::Job picture;  ///< Its matrix starts from the upright picture.
  Scene scene;
  Memory* memory;  ///< Null for an item that only fills the batch.
  bool starts;
  bool repeats;  ///< The last order's update is void, and this one takes its place.
  Rectangle start;
};

}  // namespace framejet::following
