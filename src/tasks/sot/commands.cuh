#pragma once

#include "preprocess/sampling.cuh"
#include "tasks/sot/search.cuh"

namespace framejet::sot {

/// The header of a target's device memory. The template follows it, in the engine's input layout.
struct alignas(256) DeviceState {
  Target target;
  Target previous;  ///< The state before the last command, for `repeats`.
};

struct Command {
  sampling::Job picture;  ///< Its matrix maps upright coordinates to stored pixels.
  FrameShape frame;
  DeviceState* memory;  ///< Null for an item that only pads the batch.
  bool starts;
  bool repeats;  ///< The last command overflowed FP16, so its update must be undone first.
  SpanBox start;
};

}  // namespace framejet::sot
