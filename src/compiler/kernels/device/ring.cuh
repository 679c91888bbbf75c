#pragma once

// The shared memory of a warp-specialised kernel, whose consumers have `Config::kWarpgroups` each.

#include "compiler/kernels/device/hopper.cuh"

extern __shared__ __align__(1024) uint4 shared_vectors[];

inline SharedAddress shared_base() { return shared_address(shared_vectors); }

/// A cursor in a ring of `kStages` buffers, which one thread fills and all the warps of a
/// consumer read. The rings of a cluster of `kBlocks` are filled together, so they empty together.
template <int kOffset, int kStages, int kStageBytes, int kBarriersOffset, int kBlocks = 1>
struct Ring {
  static constexpr int kEnd = kOffset + kStages * kStageBytes;
  static constexpr int kBarriersEnd = kBarriersOffset + 16 * kStages;

  unsigned stage = 0;
  unsigned phase = 0;

  static Ring after(unsigned uses) { return {uses % kStages, uses / kStages}; }
  Ring next() const { return stage + 1 < kStages ? Ring{stage + 1, phase} : Ring{0, phase + 1}; }

  SharedAddress buffer() const { return shared_base() + kOffset + stage * kStageBytes; }
  Barrier filled() const { return {shared_base() + kBarriersOffset + stage * 16}; }
  Barrier emptied() const { return {filled().address + 8}; }

  static void initialize(unsigned lane) {
    if (lane < kStages) {
      Ring{lane}.filled().initialize(1);
      Ring{lane}.emptied().initialize(4 * Config::kWarpgroups * kBlocks);
    }
  }

  /// Waits until the stage is free. The copy that fills it must report to `filled()`.
  void claim(int bytes) const {
    emptied().wait(phase - 1);
    filled().arrive_and_expect(bytes);
  }

  void wait() const { filled().wait(phase); }

  /// Frees the stage for refilling, once every warp of the consumer has called this.
  void release() const {
    if (kBlocks == 1 && threadIdx.x % 32 == 0) {
      emptied().arrive();
    } else if (kBlocks > 1 && threadIdx.x % 32 < kBlocks) {
      arrive_in_block(threadIdx.x % 32, emptied());
    }
  }

  /// Waits until all stages are free. Until then, other blocks need this one's barriers.
  void drain() const {
    Ring ring = *this;
    for (int i = 0; i < kStages; ++i, ring = ring.next()) {
      ring.emptied().wait(ring.phase - 1);
    }
  }
};
