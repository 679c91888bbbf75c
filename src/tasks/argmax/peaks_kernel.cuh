#pragma once

#include "tasks/argmax/peaks.cuh"

namespace framejet::peaks {

inline Choice exchanged(const Choice& own, int distance) {
  return {__shfl_xor_sync(~0U, own.score, distance), __shfl_xor_sync(~0U, own.class_id, distance)};
}

inline float exchanged(float own, int distance) { return __shfl_xor_sync(~0U, own, distance); }

/// A block-wide reduction whose result all threads get. Each call needs its own `leaders` array.
template <typename T, typename Join>
T join_block(T value, Join join, T* leaders) {
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    value = join(value, exchanged(value, distance));
  }
  if (threadIdx.x % 32 == 0) {
    leaders[threadIdx.x / 32] = value;
  }
  __syncthreads();
  value = leaders[0];
  for (int warp = 1; warp < blockDim.x / 32; ++warp) {
    value = join(value, leaders[warp]);
  }
  return value;
}

/// One block of whole warps for each row; blockIdx.y is the batch item.
extern "C" __global__ void __launch_bounds__(kMaxRowThreads)
    find_peaks(Head head, const float* __restrict__ output, long long item_stride,
               const unsigned char* __restrict__ wanted, Peak* __restrict__ results) {
  __shared__ Choice bests[kMaxRowThreads / 32];
  __shared__ float masses[kMaxRowThreads / 32];

  const Row values(output + blockIdx.y * item_stride, head.values, blockIdx.x);
  const Choice best = join_block(
      best_from(head, values, wanted, threadIdx.x, blockDim.x),
      [](const Choice& a, const Choice& b) { return better_of(a, b); }, bests);
  const float mass = join_block(
      mass_from(head, values, best.score, threadIdx.x, blockDim.x),
      [](float a, float b) { return a + b; }, masses);
  if (threadIdx.x == 0) {
    results[blockIdx.y * head.rows + blockIdx.x] = make_peak(head, values, best, mass);
  }
}

}  // namespace framejet::peaks
