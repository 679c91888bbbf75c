#pragma once

#include <vector>

#include "kernels/conv_problem.hpp"

namespace framejet {

/// How conv_hopper.cuh, which explains the words, cuts a convolution.
struct HopperTiling {
  static constexpr int kProducerRegisters = 40;
  static constexpr int kMostStages = 24;
  static constexpr int kBarrierBytes = 1024;

  bool has_halo = false;
  int grid_height = 1;
  int grid_width = 1;
  int row_bytes = 128;
  int channels = 64;  ///< Of the output, in one block.
  int tiles_m = 1;    ///< A warpgroup's tiles of 64 pixels.
  int groups = 1;
  int teams = 1;
  int splits = 1;
  int resident_blocks = 1;

  int slabs = 1;  ///< Of one tile, in one block.
  int slab_pixels = 64;
  int slab_taps = 1;
  int pixel_stages = 1;
  int stage_taps = 1;  ///< In one stage of weights.
  int weight_stages = 1;
  bool keeps_weights = false;

  int threads() const { return 128 * (groups * teams + 1); }
  int tile_pixels() const { return 64 * tiles_m * groups; }
  int sums_per_thread() const { return tiles_m * channels / 2; }
  int slab_bytes() const { return static_cast<int>(round_up(slab_pixels * row_bytes, 1024)); }
  int stage_bytes() const { return stage_taps * channels * row_bytes; }
  int stages_per_tile() const { return slabs * slab_taps / stage_taps; }
  int inbox_bytes() const {
    return static_cast<int>(divide_up(4 * groups, splits)) * (splits - 1) * 128 * sums_per_thread();
  }
  int barriers_offset() const {
    return pixel_stages * slab_bytes() + weight_stages * stage_bytes() + inbox_bytes();
  }
  int shared_bytes() const { return barriers_offset() + kBarrierBytes; }

  /// What each thread starts with,
  int even_registers() const { return std::min(65536 / resident_blocks / threads() / 8 * 8, 248); }
  /// and what a consumer has once the producers have given up theirs.
  int consumer_registers() const {
    const int spare = (even_registers() - kProducerRegisters) / (groups * teams);
    return std::min(even_registers() + spare / 8 * 8, 248);
  }
};

/// Every tiling that fits. There are none on other GPUs, or where the copy engine cannot walk
/// through `input`.
std::vector<HopperTiling> hopper_tilings(const ConvProblem& problem, const Layout& input,
                                         const cuda::GpuInfo& gpu);

/// For one item.
cuda::PixelWalk pixel_walk(const ConvProblem& problem, const Layout& input,
                           const HopperTiling& tiling);

int channel_blocks(const ConvProblem& problem, const HopperTiling& tiling);
/// How many blocks with the same channels deal out the tiles, if there are enough of those.
std::int64_t most_pixel_blocks(const ConvProblem& problem, const HopperTiling& tiling,
                               const cuda::GpuInfo& gpu);

double estimate_clocks(const ConvProblem& problem, const HopperTiling& tiling,
                       const cuda::GpuInfo& gpu, int batch);

/// `weights` [O, C / groups, height, width] as the swizzled stages that `tiling` streams.
Table swizzled_weights(const LayerTensor& weights, const ConvProblem& problem,
                       const HopperTiling& tiling);

}  // namespace framejet
