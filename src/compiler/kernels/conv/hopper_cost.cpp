// The cost model of conv_hopper. Its constants are fitted to some 600 timings of layers on an H100,
// which it predicts within about 12%. It omits DRAM time, which no tiling changes.

#include <algorithm>

#include "compiler/kernels/conv/hopper_tiling.hpp"

namespace framejet {
namespace {

/// How long one tile keeps each unit of an SM busy.
struct TileClocks {
  double math;
  double issue;  ///< Issuing wgmma from one warpgroup, with a wait before each group.
  double l2;
  double epilogue;
};

TileClocks clocks_of(const ConvProblem& problem, const HopperTiling& tiling, double block_tiles) {
  const double products = tiling.row_bytes / 32.0 * tiling.slices * tiling.a_tiles *
                          tiling.a_tile_taps * tiling.warpgroups * tiling.tiles_m;
  // A narrow wgmma is limited by shared memory rather than by the tensor cores.
  const double math = products * std::max(tiling.channels / 2.0, 21 + tiling.channels / 4.0);
  const double weight_bytes = 1.0 * tiling.stages_per_tile() * tiling.stage_bytes() /
                              (tiling.keeps_weights ? block_tiles : tiling.twins);
  const double pixel_bytes =
      1.0 * tiling.slices * tiling.a_tiles * tiling.a_tile_pixels * std::max(tiling.row_bytes, 64);
  const double output_bytes =
      1.0 * tiling.tile_pixels() * tiling.channels * problem.output_bytes / tiling.splits;
  // Integer sums get their scales and biases in the epilogue, which costs more.
  const double per_sum = (problem.precision == Precision::kInt8 ? 4 : 1) +
                         (problem.has_gelu ? 8 : 0) + (problem.residual_bytes == 4 ? 12 : 0);
  TileClocks clocks{
      math, std::max(math, 310.0 * tiling.stages_per_tile()),
      (weight_bytes + pixel_bytes + 4 * output_bytes) / 56,
      tiling.slices * (500.0 + per_sum * tiling.sums_per_thread() * tiling.warpgroups)};
  if (problem.has_norm) {
    clocks.l2 += 2 * output_bytes / 56;
    clocks.epilogue += 6.0 * tiling.sums_per_thread() + (tiling.norm_blocks > 1 ? 1000 : 400);
  }
  if (problem.has_prologue) {  // Each warpgroup alternates between the prologue and its products.
    const double prologue = tiling.a_tiles * (300 + 1.5 * tiling.tiles_m * tiling.row_bytes);
    clocks.issue = std::max(math, prologue + math / tiling.warpgroups);
  }
  if (const SecondTiling& second = tiling.second; second.passes > 0) {
    const double columns =
        1.0 * second.passes * second.channels * tiling.tiles_m * tiling.warpgroups;
    const double second_math = columns * second.depth_bytes / 64;
    clocks.math += second_math;
    clocks.epilogue +=
        second_math + 600.0 * second.passes + 100.0 * (tiling.slices - 1) + 3 * columns;
    if (tiling.slices > 1) {  // Over many slices the warpgroups drift apart, and overlap.
      clocks.epilogue /= tiling.warpgroups;
    }
  }
  return clocks;
}

}  // namespace

double estimate_clocks(const ConvProblem& problem, const HopperTiling& tiling,
                       const cuda::GpuInfo& gpu, int batch) {
  const std::int64_t tiles =
      divide_up(std::int64_t{batch} * problem.images * tiling.grid_height * tiling.grid_width,
                std::int64_t{tiling.twins} * tiling.tile_pixels());
  // A cluster must fit in one GPC, so large clusters leave some SMs unused.
  const int multiprocessors =
      gpu.multiprocessors - (tiling.cluster_blocks() > 2 ? gpu.multiprocessors / 11 : 0);
  const std::int64_t jobs = tiles * channel_blocks(problem, tiling);
  const std::int64_t workers =
      tiling.splits > 1 ? jobs
                        : std::min(jobs, persistent_blocks(problem, tiling, multiprocessors));
  const std::int64_t blocks = workers * tiling.splits * tiling.twins;
  const std::int64_t blocks_per_sm = divide_up(blocks, multiprocessors);
  const auto waves = static_cast<double>(divide_up(blocks_per_sm, tiling.resident_blocks));
  const auto together =
      static_cast<double>(std::min<std::int64_t>(tiling.resident_blocks, blocks_per_sm));
  const auto block_tiles = static_cast<double>(divide_up(jobs, workers));

  const TileClocks clocks = clocks_of(problem, tiling, block_tiles);
  const double consumers = std::min<double>(tiling.consumers, block_tiles) * together;
  const double tile = std::max({clocks.math, clocks.l2, clocks.issue / together,
                                (clocks.issue + clocks.epilogue) / consumers}) +
                      0.28 * std::min(clocks.math, clocks.l2);
  const double sent_bytes =
      4.0 * tiling.tile_pixels() * tiling.channels * (1 - 1.0 / tiling.splits);
  // A block that fills its SM cannot start before the previous kernel has ended.
  const double start = 1700 + (tiling.cluster_blocks() > tiling.twins ? 1100 : 0) +
                       (tiling.twins > 1 ? 600 : 0) + (tiling.resident_blocks == 1 ? 600 : 0);
  return static_cast<double>(blocks_per_sm) * (block_tiles * tile + sent_bytes / 14) +
         waves * (start + clocks.epilogue / 2);
}

}  // namespace framejet
