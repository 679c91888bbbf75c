#pragma once

// The steps around a single-object tracker's sampler and network. blockIdx.x is the item.

#include "tasks/sot/following_orders.cuh"

namespace framejet::following {

/// Shows `window` of the picture in an input of `side` by `side` pixels.
inline sampling::Job job_for(sampling::Job job, const Rectangle& window, int side) {
  for (float(&row)[3] : job.to_stored) {
    row[2] += row[0] * window.x.from + row[1] * window.y.from;
    row[0] *= window.x.length() / side;
    row[1] *= window.y.length() / side;
  }
  job.right = job.bottom = side;
  return job;
}

/// Writes the samplers' jobs. It alone reads `given` across the bus, and leaves a copy in `orders`.
extern "C" __global__ void aim_windows(Rules rules, const Order* given, Order* orders,
                                       sampling::Job* template_jobs, int template_side,
                                       sampling::Job* search_jobs, int search_side) {
  const Order order = given[blockIdx.x];
  orders[blockIdx.x] = order;
  template_jobs[blockIdx.x] = search_jobs[blockIdx.x] = {};
  if (order.memory == nullptr) {
    return;
  }
  Target& target = order.memory->target;
  if (order.repeats) {
    target = order.memory->previous;
  }
  order.memory->previous = target;
  if (order.starts) {
    target = start_at(order.start, order.scene);
    template_jobs[blockIdx.x] =
        job_for(order.picture, template_window(rules, target), template_side);
  } else {
    target = moved_to(target, order.scene);
    search_jobs[blockIdx.x] = job_for(order.picture, search_window(rules, target), search_side);
  }
}

template <typename Word>
void copy_words(void* to, const void* from, int bytes) {
  const int words = bytes / sizeof(Word);
  for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < words; i += gridDim.y * blockDim.x) {
    static_cast<Word*>(to)[i] = static_cast<const Word*>(from)[i];
  }
}

/// A target that starts keeps the template that was just sampled. The others bring their own.
extern "C" __global__ void exchange_templates(const Order* orders, char* input, int item_bytes) {
  const Order& order = orders[blockIdx.x];
  if (order.memory == nullptr) {
    return;
  }
  void* kept = order.memory + 1;
  void* shown = input + static_cast<long long>(blockIdx.x) * item_bytes;
  void* to = order.starts ? kept : shown;
  const void* from = order.starts ? shown : kept;
  if (item_bytes % sizeof(uint4) == 0) {
    copy_words<uint4>(to, from, item_bytes);
  } else {
    copy_words<char>(to, from, item_bytes);
  }
}

/// A block is one warp. `maps` are the first item's, and items are dense.
extern "C" __global__ void update_targets(Rules rules, const Order* orders, Maps maps,
                                          Verdict* verdicts) {
  const Order& order = orders[blockIdx.x];
  if (order.memory == nullptr) {
    return;
  }
  const int before = blockIdx.x * rules.cells * rules.cells;
  maps = {maps.score + before, maps.size + 2 * before, maps.offset + 2 * before};
  Target target = order.memory->target;
  Peak peak = highest(rules, target, maps, threadIdx.x, warpSize);
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    peak = higher(peak, {__shfl_xor_sync(~0U, peak.response, distance),
                         __shfl_xor_sync(~0U, peak.cell, distance)});
  }
  if (threadIdx.x == 0) {
    verdicts[blockIdx.x] =
        order.starts ? as_started(target) : update(rules, maps, peak.cell, target);
    order.memory->target = target;
  }
}

}  // namespace framejet::following
