#pragma once

// Thin wrappers for Hopper's mbarriers, TMA, clusters and register reallocation.

#include "compiler/kernels/device/ptx.cuh"

/// Mirrors cuda::TensorMap.
struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

/// An mbarrier. A phase ends when all its arrivals and all its expected bytes are in.
struct Barrier {
  SharedAddress address;

  void initialize(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }

  void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  void arrive_and_expect(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  /// Waits until `phase` has ended. Only parity counts, so the barrier must be in that phase or the
  /// next. The phase before the first counts as ended.
  void wait(unsigned phase) const {
    asm volatile(
        "{\n"
        ".reg .pred ended;\n"
        "again:\n"
        "mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
        "@!ended bra again;\n"
        "}" ::"r"(address),
        "r"(phase % 2)
        : "memory");
  }
};

/// Makes initialised barriers visible to the TMA.
inline void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

/// True in one lane of the warp. The compiler then knows that a single thread runs the branch.
inline bool is_elected() {
  unsigned elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

inline void start_bulk_copy(SharedAddress to, const void* from, int bytes, Barrier arrived) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(to),
      "l"(from), "r"(bytes), "r"(arrived.address)
      : "memory");
}

/// Copies to the same place in both blocks of a cluster, and signals `arrived` in each.
inline void start_multicast(SharedAddress to, const void* from, int bytes, Barrier arrived) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
      "[%0], [%1], %2, [%3], %4;" ::"r"(to),
      "l"(from), "r"(bytes), "r"(arrived.address), "h"(static_cast<unsigned short>(0b11))
      : "memory");
}

inline void prefetch(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// The first pixel of an im2col copy. `right` and `down` are the tap's offsets, added to each
/// pixel.
struct Im2colStart {
  int channel;
  int x;
  int y;
  int image;
  unsigned short right;
  unsigned short down;
};

inline void start_im2col_copy(SharedAddress to, const TensorMap& map, Im2colStart from,
                              Barrier arrived) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(to),
      "l"(&map), "r"(arrived.address), "r"(from.channel), "r"(from.x), "r"(from.y), "r"(from.image),
      "h"(from.right), "h"(from.down)
      : "memory");
}

/// Copies the box at `corner` of a tiled map of five axes, the innermost first.
inline void start_tile_copy(SharedAddress to, const TensorMap& map, const int (&corner)[5],
                            Barrier arrived) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%3, %4, %5, %6, %7}], [%2];" ::"r"(to),
      "l"(&map), "r"(arrived.address), "r"(corner[0]), "r"(corner[1]), "r"(corner[2]),
      "r"(corner[3]), "r"(corner[4])
      : "memory");
}

/// Like start_tile_copy, but to both blocks of a cluster.
inline void start_tile_multicast(SharedAddress to, const TensorMap& map, const int (&corner)[5],
                                 Barrier arrived) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%3, %4, %5, %6, %7}], [%2], %8;" ::"r"(to),
      "l"(&map), "r"(arrived.address), "r"(corner[0]), "r"(corner[1]), "r"(corner[2]),
      "r"(corner[3]), "r"(corner[4]), "h"(static_cast<unsigned short>(0b11))
      : "memory");
}

/// A cluster barrier for all threads. It orders no memory except what publish_barriers fenced.
inline void meet_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::
                   : "memory");
}

/// Maps `address` into the shared memory of the cluster's block number `block`.
inline SharedAddress in_block(int block, SharedAddress address) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
  return address;
}

inline void arrive_in_block(int block, Barrier barrier) {
  asm volatile(
      "mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(block, barrier.address))
      : "memory");
}

/// Stores to another block of the cluster, and signals `arrived`, which must be in that block.
inline void start_store(SharedAddress to, float4 values, Barrier arrived) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 "
      "[%0], {%1, %2, %3, %4}, [%5];" ::"r"(to),
      "f"(values.x), "f"(values.y), "f"(values.z), "f"(values.w), "r"(arrived.address)
      : "memory");
}

// A whole warpgroup must call these.
template <int kRegisters>
void shrink_registers_to() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
void grow_registers_to() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
