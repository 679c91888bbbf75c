#pragma once

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "compiler/kernels/tactic.hpp"

namespace framejet {

/// A convolution as the tensor-core kernels see it. conv_warp.cuh defines the terms.
struct ConvProblem {
  op::Window window;
  Precision precision = Precision::kFp16;
  int images = 1;  ///< Per batch item.
  int output_height = 1;
  int output_width = 1;
  /// Groups with too few channels to fill vectors are merged, with zeros between their weights.
  int groups = 1;
  int input_channels = 1;  ///< Per merged group.
  int output_channels = 1;
  int output_bytes = 2;   ///< Per element.
  bool is_split = false;  ///< Uses 3xTF32: see splits_float32.

  bool has_gelu = false;      ///< Of the usual epilogues, only this one takes long.
  bool has_prologue = false;  ///< See conv_prologue.cuh.
  bool has_norm = false;      ///< See conv_norm.cuh.
  /// A fused max pool: see conv_pool.cuh.
  struct Pool {
    op::Window window;
    std::array<int, 2> outputs;  ///< Its result's height and width.
  };
  std::optional<Pool> pool;
  /// The outputs of a fused second convolution, or 0.
  int second_channels = 0;

  /// If the epilogue reads exactly one tensor: its channels per vector load, and its element size.
  int residual_run = 0;
  int residual_bytes = 0;
  /// Whether the epilogue does nothing with that tensor and float sums before it adds them up.
  bool adds_residual_first = false;

  DataType element() const {
    return precision == Precision::kInt8   ? DataType::kInt8
           : precision == Precision::kFp16 ? DataType::kFloat16
                                           : DataType::kFloat32;
  }
  int element_bytes() const {
    return precision == Precision::kInt8 ? 1 : (precision == Precision::kFp16 ? 2 : 4);
  }
  int vectors_per_tap() const { return static_cast<int>(divide_up(input_channels, per_vector())); }
  int taps() const { return window.size[0] * window.size[1]; }
  int vectors() const { return taps() * vectors_per_tap(); }
  int per_vector() const { return 16 / element_bytes(); }
  /// How many adjacent output channels a lane holds, if its warp has `channels`.
  int run(int channels) const { return std::gcd(channels / 4, 16 / output_bytes); }
  /// The registers that hold the residual for `sums` accumulators; 0 if it cannot be prefetched.
  int residual_registers(int channels, int sums) const {
    return residual_run >= run(channels) ? sums * residual_bytes / 4 : 0;
  }
};

/// How conv_gemm or conv_patch divides a block's work among warps.
struct ConvTiling {
  enum class Kernel { kGemm, kPatch };

  Kernel kernel = Kernel::kGemm;
  int tiles_m = 1;  ///< Tiles of 16 pixels per warp.
  int tiles_n = 1;  ///< Tiles of 16 channels per warp.
  int warps_m = 1;
  int warps_n = 1;
  int warps_k = 1;  ///< Split-K within the block.
  int iters = 1;
  int ahead = 1;  ///< By how many iterations weights are prefetched.
  int unrolled_iters = 1;
  int pixel_vectors = 0;  ///< Shared memory for the input, in units of 16 bytes.

  // For kGemm.
  int stage_iters = 1;
  int stages = 2;
  // For kPatch. The pitches are in vectors.
  int tile_height = 1;
  int tile_width = 1;
  int pixel_pitch = 1;
  int row_pitch = 1;
  int pooled_vectors = 0;  ///< Shared memory for the input of a fused pool.

  bool fetches_residual = false;

  int warps() const { return warps_m * warps_n * warps_k; }
  int block_pixels() const { return warps_m * tiles_m * 16; }
  int block_channels() const { return warps_n * tiles_n * 16; }
  int shared_bytes() const {
    return 16 * std::max(pixel_vectors, pooled_vectors) +
           (warps_k - 1) * block_pixels() * block_channels() * 4;
  }
};

std::vector<ConvTiling> conv_tilings(const ConvProblem& problem, const cuda::GpuInfo& gpu);

/// The estimated occupancy, in blocks per SM.
int resident_blocks(const ConvTiling& tiling, const cuda::GpuInfo& gpu);
/// How many of its warps an SM's registers hold, by an estimate of what each needs.
int warps_in_registers(const ConvTiling& tiling, const cuda::GpuInfo& gpu);
/// How conv_patch's rectangles cover the output's height (side 0) or width (side 1).
struct PatchGrid {
  int count = 1;
  int first = 0;
  int step = 1;
  int pooled = 0;  ///< The results of a fused pool in each.
};
PatchGrid patch_grid(const ConvProblem& problem, const ConvTiling& tiling, int side);
std::int64_t patches_per_image(const ConvProblem& problem, const ConvTiling& tiling);
int channel_blocks(const ConvProblem& problem, const ConvTiling& tiling);

/// A rough estimate, good enough to rank tilings.
double estimate_clocks(const ConvProblem& problem, const ConvTiling& tiling,
                       const cuda::GpuInfo& gpu, int batch);

/// Packs `weights` [O, C / groups, height, width] as mma fragments for `tiling`.
Table packed_weights(const LayerTensor& weights, const ConvProblem& problem,
                     const ConvTiling& tiling);
/// Packs a pair's second weights as fragments. Their input is `depth` channels in runs of
/// `first_run`.
Table packed_second_weights(const LayerTensor& weights, ConvProblem problem, int depth,
                            int first_run);
/// The biases, with each group padded to whole blocks. In INT8, a second row has each channel's
/// dequantisation scale.
Table padded_bias(const Layer& layer, const ConvProblem& problem, int block_channels);

}  // namespace framejet
