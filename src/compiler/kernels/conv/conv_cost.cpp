// The cost model of the mma.sync convolutions. An SM runs its blocks in waves: each block keeps
// some units busy, and each wave also waits out one block's latency.

#include <algorithm>

#include "compiler/kernels/conv/conv_problem.hpp"

namespace framejet {
namespace {

struct BlockWork {
  double input_bytes;
  double weight_bytes;
  double outputs;
  double products;  ///< mma instructions per warp and k-iteration.
};

bool is_patch(const ConvTiling& tiling) { return tiling.kernel == ConvTiling::Kernel::kPatch; }

BlockWork work_of(const ConvProblem& problem, const ConvTiling& tiling) {
  const double input_vectors =
      is_patch(tiling) ? 1.0 * tiling.pixel_vectors / tiling.pixel_pitch * problem.vectors_per_tap()
                       : 1.0 * tiling.block_pixels() * problem.vectors();
  return {16 * input_vectors, 16.0 * problem.vectors() * tiling.block_channels(),
          1.0 * tiling.block_pixels() * tiling.block_channels(),
          2.0 * tiling.tiles_m * tiling.tiles_n};
}

double clocks_per_product(const ConvProblem& problem) {
  return problem.is_split ? 5 : (problem.precision == Precision::kFp32 ? 12 : 1.6);
}

/// How long a block occupies its SM: the time of the busiest unit, and a share of the others.
double busy_clocks(const ConvProblem& problem, const ConvTiling& tiling, bool weights_stay_cached) {
  const BlockWork work = work_of(problem, tiling);
  const double iters = 1.0 * tiling.warps() * tiling.iters;
  const double loads = tiling.tiles_m + tiling.tiles_n;
  const double pixel_bytes =
      work.input_bytes + work.outputs * problem.element_bytes() /
                             (problem.pool || problem.second_channels > 0 ? 4 : 1);

  const double math = iters * work.products * clocks_per_product(problem);
  const double l1 = iters * loads * 4 + pixel_bytes / 64;
  const double l2 = (pixel_bytes + work.weight_bytes * (weights_stay_cached ? 0.1 : 1)) / 32;
  const double issue =
      (iters * (work.products + loads + 2 + (problem.has_prologue ? 32 * tiling.tiles_m : 0)) +
       (problem.has_norm ? work.outputs / 4 : 0) +
       work.outputs / 32 * (problem.precision == Precision::kInt8 ? 9 : 7) +
       work.input_bytes / 512 * (is_patch(tiling) ? 20 : 8) + tiling.warps() * 80) /
      4;
  const double busiest = std::max({math, l1, l2, issue});
  return busiest + 0.25 * (math + l1 + l2 + issue - busiest);
}

/// How long one block takes when it is alone on its SM.
double latency_clocks(const ConvProblem& problem, const ConvTiling& tiling) {
  const BlockWork work = work_of(problem, tiling);
  const double iter = std::max({work.products * 4 * clocks_per_product(problem), 35.0,
                                tiling.ahead < tiling.iters ? 500.0 / tiling.ahead : 0});
  const double refills =
      is_patch(tiling)
          ? 0
          : std::max(1.0 * tiling.iters / tiling.stage_iters / (tiling.stages - 1) - 1, 0.0);
  const double copies = work.input_bytes / (512 * tiling.warps());
  return 1500 + copies * 30 + tiling.iters * iter + refills * 300 + work.products * 40 +
         (tiling.warps_k > 1 ? 150 : 0);
}

}  // namespace

int warps_in_registers(const ConvTiling& tiling, const cuda::GpuInfo& gpu) {
  const int gathered_rows = 2 * tiling.stage_iters * tiling.tiles_m / (2 * tiling.warps_n);
  const int registers = 8 * tiling.tiles_m * tiling.tiles_n + 4 * tiling.ahead * tiling.tiles_n +
                        gpu.traits().conv_registers + (is_patch(tiling) ? 0 : 2 * gathered_rows);
  return 4 * static_cast<int>(512 / round_up(std::min(registers, 255), 8));
}

int resident_blocks(const ConvTiling& tiling, const cuda::GpuInfo& gpu) {
  constexpr int kMaxWarps = 32;  // Per SM: Turing's limit. More gain little on other GPUs.
  return std::max(1, std::min(std::min(warps_in_registers(tiling, gpu), kMaxWarps) / tiling.warps(),
                              gpu.shared_bytes_per_sm() /
                                  (tiling.shared_bytes() + gpu.traits().reserved_shared_bytes)));
}

double estimate_clocks(const ConvProblem& problem, const ConvTiling& tiling,
                       const cuda::GpuInfo& gpu, int batch) {
  const std::int64_t images = std::int64_t{batch} * problem.images;
  const std::int64_t pixel_blocks =
      is_patch(tiling)
          ? images * patches_per_image(problem, tiling)
          : divide_up(images * problem.output_height * problem.output_width, tiling.block_pixels());
  const std::int64_t blocks =
      divide_up(pixel_blocks * channel_blocks(problem, tiling), gpu.multiprocessors);
  const int resident = resident_blocks(tiling, gpu);

  const double all_weight_bytes =
      work_of(problem, tiling).weight_bytes * channel_blocks(problem, tiling);
  const bool weights_stay_cached = blocks > resident && all_weight_bytes <= (96 << 10);
  // The factors are fitted on an H100, so that these tilings can be ranked among conv_hopper's.
  return 1700 +
         0.85 * static_cast<double>(blocks) * busy_clocks(problem, tiling, weights_stay_cached) +
         0.6 * static_cast<double>(divide_up(blocks, resident)) * latency_clocks(problem, tiling);
}

}  // namespace framejet
