#pragma once

// The kernels around a single-object tracker's samplers and network. blockIdx.x is the batch item.

#include "tasks/sot/commands.cuh"

namespace framejet::sot {

/// A sampler job that stretches `window` of the picture over an input of `side` by `side` pixels.
inline sampling::Job job_for(sampling::Job job, const SpanBox& window, int side) {
  for (float(&row)[3] : job.to_stored) {
    row[2] += row[0] * window.x.from + row[1] * window.y.from;
    row[0] *= window.x.length() / side;
    row[1] *= window.y.length() / side;
  }
  job.right = job.bottom = side;
  return job;
}

/// Writes the samplers' jobs. Only this kernel reads `given` from pinned memory: it leaves a copy
/// in `commands` for the others.
extern "C" __global__ void place_windows(Params params, const Command* given, Command* commands,
                                         sampling::Job* template_jobs, int template_side,
                                         sampling::Job* search_jobs, int search_side) {
  const Command command = given[blockIdx.x];
  commands[blockIdx.x] = command;
  template_jobs[blockIdx.x] = search_jobs[blockIdx.x] = {};
  if (command.memory == nullptr) {
    return;
  }
  Target& target = command.memory->target;
  if (command.repeats) {
    target = command.memory->previous;
  }
  command.memory->previous = target;
  if (command.starts) {
    target = start_at(command.start, command.frame);
    template_jobs[blockIdx.x] =
        job_for(command.picture, template_window(params, target), template_side);
  } else {
    target = moved_to(target, command.frame);
    search_jobs[blockIdx.x] = job_for(command.picture, search_window(params, target), search_side);
  }
}

template <typename Word>
void copy_words(void* to, const void* from, int bytes) {
  const int words = bytes / sizeof(Word);
  for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < words; i += gridDim.y * blockDim.x) {
    static_cast<Word*>(to)[i] = static_cast<const Word*>(from)[i];
  }
}

/// Saves a starting target's freshly sampled template, or loads a running target's into the input.
extern "C" __global__ void exchange_templates(const Command* commands, char* input,
                                              int item_bytes) {
  const Command& command = commands[blockIdx.x];
  if (command.memory == nullptr) {
    return;
  }
  void* kept = command.memory + 1;
  void* shown = input + static_cast<long long>(blockIdx.x) * item_bytes;
  void* to = command.starts ? kept : shown;
  const void* from = command.starts ? shown : kept;
  if (item_bytes % sizeof(uint4) == 0) {
    copy_words<uint4>(to, from, item_bytes);
  } else {
    copy_words<char>(to, from, item_bytes);
  }
}

/// Each block is one warp. `maps` points to the first item, and items are contiguous.
extern "C" __global__ void update_targets(Params params, const Command* commands, Maps maps,
                                          Result* results) {
  const Command& command = commands[blockIdx.x];
  if (command.memory == nullptr) {
    return;
  }
  const int before = blockIdx.x * params.cells * params.cells;
  maps = {maps.score + before, maps.size + 2 * before, maps.offset + 2 * before};
  Target target = command.memory->target;
  Peak peak = highest(params, target, maps, threadIdx.x, warpSize);
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    peak = higher(peak, {__shfl_xor_sync(~0U, peak.response, distance),
                         __shfl_xor_sync(~0U, peak.cell, distance)});
  }
  if (threadIdx.x == 0) {
    results[blockIdx.x] =
        command.starts ? as_started(target) : update(params, maps, peak.cell, target);
    command.memory->target = target;
  }
}

}  // namespace framejet::sot
