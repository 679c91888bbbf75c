#pragma once

#include <algorithm>
#include <vector>

#include "compiler/kernels/conv/conv_problem.hpp"
#include "compiler/kernels/warpgroup_registers.hpp"

namespace framejet {

struct SecondTiling {
  int passes = 0;    ///< 0 without a second convolution.
  int channels = 0;  ///< Output channels per pass.
  int depth_bytes = 0;
  int registers = 0;  ///< For the input, the accumulators and the residual.
  bool fetches_residual = false;

  int row_bytes() const { return std::gcd(depth_bytes, 128); }
  int weight_bytes() const { return passes * channels * depth_bytes; }
};

/// How conv_hopper divides a convolution. conv_hopper.cuh defines the terms.
struct HopperTiling {
  static constexpr int kMaxStages = 24;
  static constexpr int kBarrierBytes = 1024;

  bool has_halo = false;
  int grid_height = 1;
  int grid_width = 1;
  int row_bytes = 128;
  int channels = 64;   ///< Output channels per block.
  int tiles_m = 1;     ///< Tiles of 64 pixels per warpgroup.
  int warpgroups = 1;  ///< Per consumer.
  int consumers = 1;
  int splits = 1;  ///< Split-K across a cluster.
  int twins = 1;   ///< 2 for a cluster that shares its weights.
  int slices =
      1;  ///< Of `channels` each, that a block computes in turn before a second convolution.
  int norm_blocks = 1;  ///< The blocks of a cluster that share a fused norm.
  int resident_blocks = 1;

  int a_tiles = 1;  ///< Per output tile and block.
  int a_tile_pixels = 64;
  int a_tile_taps = 1;
  int pixel_stages = 1;
  int stage_taps = 1;  ///< Taps per stage of weights.
  int weight_stages = 1;
  bool keeps_weights = false;
  bool fetches_residual = false;
  bool starts_from_residual = false;
  int prologue_registers = 0;
  SecondTiling second;

  int threads() const { return 128 * (warpgroups * consumers + 1); }
  int tile_pixels() const { return 64 * tiles_m * warpgroups; }
  int sums_per_thread() const { return tiles_m * channels / 2; }
  int a_tile_bytes() const { return static_cast<int>(round_up(a_tile_pixels * row_bytes, 1024)); }
  int stage_bytes() const { return stage_taps * channels * row_bytes; }
  int stages_per_tile() const { return slices * a_tiles * a_tile_taps / stage_taps; }
  int inbox_bytes() const {
    return static_cast<int>(divide_up(4 * warpgroups, splits)) * (splits - 1) * 128 *
           sums_per_thread();
  }
  /// Whether nothing ties a block to one range of output channels.
  bool may_roam() const { return !keeps_weights && splits == 1 && norm_blocks == 1; }
  int cluster_blocks() const { return splits * twins * norm_blocks; }
  /// The inboxes of shared_moments.cuh, which come just before the barriers.
  int moments_bytes() const {
    return norm_blocks > 1 ? 2 * 4 * warpgroups * consumers * norm_blocks * tiles_m * 128 : 0;
  }
  /// Shared memory after the rings. A second convolution's weights are aligned to 1024 bytes.
  int other_bytes() const {
    return second.passes > 0 ? second.weight_bytes() + 1024 : inbox_bytes() + moments_bytes();
  }
  int barriers_offset() const {
    return pixel_stages * a_tile_bytes() + weight_stages * stage_bytes() + other_bytes();
  }
  int shared_bytes() const { return barriers_offset() + kBarrierBytes; }

  WarpgroupRegisters registers() const { return {warpgroups * consumers, resident_blocks}; }
  /// Whether to use setmaxnreg. The epilogue needs one more register per sum, for a residual.
  bool moves_registers() const {
    const int wanted = std::max({2 * sums_per_thread() + 16, second.registers + 48,
                                 sums_per_thread() + prologue_registers + 48,
                                 fetches_residual ? 3 * sums_per_thread() / 2 + 48 : 0});
    return wanted > registers().at_launch && registers().consumer > registers().at_launch;
  }
};

/// Every tiling that fits; none unless the GPU is Hopper and its TMA can read `input`. With
/// `second`, the tilings of the fused pair.
std::vector<HopperTiling> hopper_tilings(const ConvProblem& problem, const Layout& input,
                                         const cuda::GpuInfo& gpu,
                                         const ConvProblem* second = nullptr);

/// Describes one batch item's input to the TMA.
cuda::Im2colDescriptor im2col_descriptor(const ConvProblem& problem, const Layout& input,
                                         const HopperTiling& tiling);

int channel_blocks(const ConvProblem& problem, const HopperTiling& tiling);
/// The most blocks, or twins, that run at once on `multiprocessors`, without split-K.
std::int64_t persistent_blocks(const ConvProblem& problem, const HopperTiling& tiling,
                               int multiprocessors);

double estimate_clocks(const ConvProblem& problem, const HopperTiling& tiling,
                       const cuda::GpuInfo& gpu, int batch);

/// Packs `weights` [O, C / groups, height, width] as swizzled stages for `tiling`.
Table swizzled_weights(const LayerTensor& weights, const ConvProblem& problem,
                       const HopperTiling& tiling);
/// Packs the weights of a pair's second convolution, whose input comes in runs of `first_run`.
Table second_weights(const LayerTensor& weights, ConvProblem problem, const SecondTiling& tiling,
                     int first_run);

}  // namespace framejet
