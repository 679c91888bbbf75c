#pragma once

// How a cluster's blocks, which have the same pixels and different channels, agree on a norm.
//
// Each warp sends its moments to its twin in every block, itself included. It cannot get more than
// one tile ahead of a twin, so two inboxes that it uses in turn are enough.

#include "compiler/kernels/conv/conv_norm.cuh"
#include "compiler/kernels/device/ring.cuh"

template <int kInboxes, int kInboxBarriers, int kBlocks>
class SharedMoments : Config {
 public:
  static void initialize(int lane) { arrived(lane).initialize(1); }

  /// Replaces the moments of block number `own` with those of all blocks. They are added in block
  /// order, so all get the same bits. `round` counts the tiles that the warp has finished.
  static void merge(Moments (&moments)[2 * kTilesM], int own, unsigned round) {
    const int inbox = threadIdx.x / 32 * 2 + round % 2;
    const auto part = [&](int block, int tile) {
      return reinterpret_cast<float4*>(shared_vectors + kInboxes / 16) +
             ((inbox * kBlocks + block) * kTilesM + tile) * 8 + threadIdx.x % 32 / 4;
    };
    for (int block = threadIdx.x % 4; block < kBlocks; block += 4) {
      const int twin = block * kSplits + blockIdx.x % kSplits;
#pragma unroll
      for (int tile = 0; tile < kTilesM; ++tile) {
        const Moments* rows = moments + 2 * tile;
        start_store(in_block(twin, shared_address(part(own, tile))),
                    {rows[0].mean, rows[0].squares, rows[1].mean, rows[1].squares},
                    {in_block(twin, arrived(inbox).address)});
      }
    }
    if (threadIdx.x % 32 == 0) {
      arrived(inbox).arrive_and_expect(kBlocks * kTilesM * 128);
    }
    arrived(inbox).wait(round / 2);

#pragma unroll
    for (int row = 0; row < 2 * kTilesM; ++row) {
      Moments parts[kBlocks];
      Moments all{};
#pragma unroll
      for (int block = 0; block < kBlocks; ++block) {
        parts[block] = reinterpret_cast<const Moments*>(part(block, row / 2))[row % 2];
        all.mean += parts[block].mean * (1.0f * channels_of(block) / kOutputChannels);
      }
#pragma unroll
      for (int block = 0; block < kBlocks; ++block) {
        const float distance = parts[block].mean - all.mean;
        all.squares += parts[block].squares + channels_of(block) * distance * distance;
      }
      moments[row] = all;
    }
  }

 private:
  static int channels_of(int block) { return channels_from(block * kBlockChannels); }
  static Barrier arrived(int inbox) { return {shared_base() + kInboxBarriers + 8 * inbox}; }
};
