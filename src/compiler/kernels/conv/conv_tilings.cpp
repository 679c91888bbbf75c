#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/kernels/conv/conv_problem.hpp"

namespace framejet {
namespace {

int ceil_div(int value, int divisor) { return (value + divisor - 1) / divisor; }

int patch_extent(const op::Window& window, int side, int outputs) {
  return (outputs - 1) * window.stride[side] + (window.size[side] - 1) * window.dilation[side] + 1;
}

/// How far to prefetch weights. Small tiles have spare registers, and little else to hide latency.
int iters_ahead(const ConvTiling& tiling, Precision precision) {
  const int registers = precision == Precision::kFp32 ? 16 : (tiling.tiles_m <= 2 ? 72 : 36);
  const int affordable = std::max(registers / (4 * tiling.tiles_n), 2);
  return tiling.iters <= affordable ? tiling.iters
                                    : static_cast<int>(std::bit_floor<unsigned>(affordable));
}

/// A short loop is unrolled fully, since its addresses then become constants.
int iters_to_unroll(const ConvTiling& tiling, Precision precision, const cuda::GpuInfo& gpu) {
  const int instructions_per_product = precision == Precision::kFp32 ? 64 : 2;
  const int instructions =
      tiling.iters * tiling.tiles_m * tiling.tiles_n * instructions_per_product;
  // Copies that pass through registers are hoisted out of unrolled iterations, and then spill.
  const bool hoists = tiling.kernel != ConvTiling::Kernel::kPatch && !gpu.traits().has_async_copy;
  const bool is_short = instructions <= (hoists ? 384 : 768) && tiling.iters <= 48;
  return is_short ? tiling.iters
                  : std::min(std::lcm(tiling.ahead, tiling.stage_iters), tiling.iters);
}

ConvTiling as_gemm(ConvTiling tiling, Precision precision) {
  constexpr int kStageBytes = 20 << 10;
  const auto stage_vectors = [&] {
    return tiling.block_pixels() * (2 * tiling.stage_iters * tiling.warps_k + 1);
  };
  tiling.stage_iters = std::min({precision == Precision::kFp32 ? 2 : 4, 16 / tiling.warps_k,
                                 static_cast<int>(std::bit_ceil<unsigned>(tiling.iters))});
  while (tiling.stage_iters > 2 && 16 * stage_vectors() > kStageBytes) {
    tiling.stage_iters /= 2;
  }
  const int all_stages = ceil_div(tiling.iters, tiling.stage_iters);
  const int ring = std::clamp(2 * kStageBytes / (16 * stage_vectors()), 3, 6);
  // One stage of a ring is always being refilled, but a ring that never wraps needs no spare.
  tiling.stages = all_stages <= ring ? all_stages + 1 : ring;
  tiling.pixel_vectors = std::min(tiling.stages, all_stages) * stage_vectors();
  return tiling;
}

/// The rectangle of at most `pixels` that covers the output in the fewest tiles, and then has the
/// smallest halo. Widths that are multiples of 8 are preferred, as they align with mma's rows.
std::pair<int, int> best_rectangle(const ConvProblem& problem, int pixels) {
  std::pair<int, int> best;
  std::pair<std::int64_t, double> min_cost{INT64_MAX, 0};
  for (int width = 1; width <= std::min(pixels, problem.output_width); ++width) {
    const int down = ceil_div(problem.output_height, pixels / width);
    const int height = ceil_div(problem.output_height, down);
    const double loaded = 1.0 * patch_extent(problem.window, 0, height) *
                          (patch_extent(problem.window, 1, width) + 1);
    const std::pair cost(std::int64_t{down} * ceil_div(problem.output_width, width),
                         loaded * (width % 8 == 0 ? 1 : 1.1));
    if (cost < min_cost) {
      min_cost = cost;
      best = {height, width};
    }
  }
  return best;
}

/// The same before a pool, whose windows a rectangle must hold whole. Empty if not even one fits.
std::optional<std::pair<int, int>> best_pooled_rectangle(const ConvProblem::Pool& pool,
                                                         int pixels) {
  std::optional<std::pair<int, int>> best;
  std::int64_t fewest = INT64_MAX;
  for (int down = 1; down <= pool.outputs[0]; ++down) {
    const int height = patch_extent(pool.window, 0, down);
    for (int across = 1;
         across <= pool.outputs[1] && height * patch_extent(pool.window, 1, across) <= pixels;
         ++across) {
      const std::int64_t count =
          divide_up(pool.outputs[0], down) * divide_up(pool.outputs[1], across);
      if (count < fewest) {
        fewest = count;
        best = {height, patch_extent(pool.window, 1, across)};
      }
    }
  }
  return best;
}

ConvTiling as_patch(ConvTiling tiling, const ConvProblem& problem, std::pair<int, int> rectangle) {
  const op::Window& window = problem.window;
  tiling.kernel = ConvTiling::Kernel::kPatch;
  std::tie(tiling.tile_height, tiling.tile_width) = rectangle;
  tiling.pixel_pitch = problem.vectors_per_tap() | 1;
  const std::int64_t row =
      round_up(patch_extent(window, 1, tiling.tile_width), window.stride[1]) * tiling.pixel_pitch;
  // Pads rows so that ldmatrix has no bank conflicts where its 8 pixels span two rows.
  int padding = 0;
  for (int extra = 7; extra >= 0 && tiling.tile_width % 8 != 0; --extra) {
    if (((row + extra) * window.stride[0] - tiling.tile_width * tiling.pixel_pitch) % 8 == 0) {
      padding = extra;
    }
  }
  constexpr std::int64_t kFarTooMany = 1 << 20;
  tiling.row_pitch = static_cast<int>(std::min(row + padding, kFarTooMany));
  tiling.pixel_vectors = static_cast<int>(std::min(
      std::int64_t{tiling.row_pitch} * patch_extent(window, 0, tiling.tile_height), kFarTooMany));
  if (problem.pool) {
    tiling.pooled_vectors = tiling.block_pixels() * (tiling.block_channels() / 8 + 1);
  }
  return tiling;
}

bool is_worth_trying(const ConvTiling& tiling, const ConvProblem& problem) {
  const int products = tiling.tiles_m * tiling.tiles_n;
  const auto needed = round_up(problem.output_channels, 16);
  return products <= (problem.precision == Precision::kFp32 ? 8 : 16) && tiling.warps() >= 2 &&
         tiling.warps() <= 10 && (tiling.warps_k == 1 || (products <= 6 && tiling.iters >= 2)) &&
         3 * round_up(needed, tiling.block_channels()) <= 4 * needed;
}

/// The arrangements of warps and tiles that cover `warps_m * tiles_m` tiles of pixels.
std::vector<ConvTiling> warp_grids(const ConvProblem& problem, int warps_m, int tiles_m) {
  std::vector<ConvTiling> grids;
  for (const int tiles_n : {1, 2, 3, 4, 5}) {
    for (const int warps_n : {1, 2, 3, 4, 5, 8}) {
      for (const int warps_k : {1, 2, 4, 8}) {
        ConvTiling tiling{.tiles_m = tiles_m,
                          .tiles_n = tiles_n,
                          .warps_m = warps_m,
                          .warps_n = warps_n,
                          .warps_k = warps_k,
                          .iters = ceil_div(problem.vectors(), 2 * warps_k)};
        tiling.ahead = iters_ahead(tiling, problem.precision);
        if (is_worth_trying(tiling, problem)) {
          grids.push_back(tiling);
        }
      }
    }
  }
  return grids;
}

}  // namespace

std::vector<ConvTiling> conv_tilings(const ConvProblem& problem, const cuda::GpuInfo& gpu) {
  std::vector<ConvTiling> tilings;
  const auto offer = [&](ConvTiling tiling) {
    tiling.unrolled_iters = iters_to_unroll(tiling, problem.precision, gpu);
    // Prefetch the residual only if it fits in 16 registers; larger tiles have none to spare.
    const int held =
        problem.residual_registers(16 * tiling.tiles_n, 8 * tiling.tiles_m * tiling.tiles_n);
    tiling.fetches_residual = held > 0 && held <= 16;
    const bool has_all_channels = tiling.warps_n == 1 && channel_blocks(problem, tiling) == 1;
    const bool needs_all_channels = problem.has_norm || problem.second_channels > 0;
    if ((has_all_channels || !needs_all_channels) && (!problem.pool || tiling.warps_k == 1) &&
        tiling.shared_bytes() <= gpu.max_shared_bytes &&
        tiling.warps() <= warps_in_registers(tiling, gpu)) {
      tilings.push_back(tiling);
    }
  };
  const bool has_halo = problem.window.size != op::Window{}.size;
  for (const int warps_m : {1, 2, 4, 8}) {
    for (const int tiles_m : {1, 2, 3, 4, 5}) {
      const int pixels = warps_m * tiles_m * 16;
      const std::optional<std::pair<int, int>> rectangle =
          problem.pool ? best_pooled_rectangle(*problem.pool, pixels)
                       : best_rectangle(problem, pixels);
      for (const ConvTiling& grid : warp_grids(problem, warps_m, tiles_m)) {
        if (!problem.pool) {
          offer(as_gemm(grid, problem.precision));
        }
        if (has_halo && rectangle) {
          offer(as_patch(grid, problem, *rectangle));
        }
      }
    }
  }
  return tilings;
}

PatchGrid patch_grid(const ConvProblem& problem, const ConvTiling& tiling, int side) {
  const int extent = side == 0 ? tiling.tile_height : tiling.tile_width;
  if (!problem.pool) {
    return {.count = ceil_div(side == 0 ? problem.output_height : problem.output_width, extent),
            .step = extent};
  }
  const op::Window& window = problem.pool->window;
  const int pooled = (extent - window.size[side]) / window.stride[side] + 1;
  return {ceil_div(problem.pool->outputs[side], pooled), -window.pad_before[side],
          pooled * window.stride[side], pooled};
}

std::int64_t patches_per_image(const ConvProblem& problem, const ConvTiling& tiling) {
  return std::int64_t{patch_grid(problem, tiling, 0).count} * patch_grid(problem, tiling, 1).count;
}

int channel_blocks(const ConvProblem& problem, const ConvTiling& tiling) {
  return problem.groups * ceil_div(problem.output_channels, tiling.block_channels());
}

}  // namespace framejet
