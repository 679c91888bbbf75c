#include "compiler/kernels/conv/hopper_tiling.hpp"

#include <algorithm>

namespace framejet {
namespace {

using cuda::Im2colDescriptor;

constexpr int kMaxClusterBlocks = 8;
/// The N of the wgmma instructions. Those up to 128 can also take A from registers.
constexpr int kWidths[] = {16, 32, 48, 64, 80, 96, 128, 144, 160, 192, 256};

int reach_of(const op::Window& window, int side) {
  return (window.size[side] - 1) * window.dilation[side];
}

bool fits_im2col(const ConvProblem& problem, const Layout& input) {
  const op::Window& window = problem.window;
  const auto fits = [&](int side) {
    const int farthest = std::max({window.pad_before[side], window.pad_after[side],
                                   reach_of(window, side) - window.pad_after[side]});
    return farthest <= Im2colDescriptor::kMaxCorner &&
           window.stride[side] <= Im2colDescriptor::kMaxStride &&
           reach_of(window, side) <= Im2colDescriptor::kMaxOffset &&
           (input.shape[2 + side] == 1 || input.strides[2 + side] > 0);
  };
  const bool images_are_even =
      input.item_stride > 0 &&
      (problem.images == 1 || input.strides[0] * problem.images == input.item_stride);
  return fits(0) && fits(1) && images_are_even;
}

std::vector<HopperTiling> a_tile_layouts(const ConvProblem& problem, const Layout& input) {
  const op::Window& window = problem.window;
  const op::Window none;
  const int pixel_bytes = problem.input_channels * problem.element_bytes();
  std::vector<HopperTiling> tilings;
  for (const int row_bytes : {128, 64, 32}) {
    // Past a group's last channel the TMA would find the next group's, rather than zeros.
    if (4 * round_up(pixel_bytes, row_bytes) > 5 * round_up(pixel_bytes, 32) ||
        (problem.groups > 1 && pixel_bytes % row_bytes != 0)) {
      continue;
    }
    const auto chunks = static_cast<int>(divide_up(pixel_bytes, row_bytes));
    // Short TMA rows copy slowly. They pay only with a halo, by leaving room for more stages.
    const bool is_longest = tilings.empty();
    if (is_longest) {
      tilings.push_back({.grid_height = problem.output_height,
                         .grid_width = problem.output_width,
                         .row_bytes = row_bytes,
                         .a_tiles = chunks * problem.taps()});
    }
    if (window.size != none.size && window.stride == none.stride && problem.taps() <= 25 &&
        (is_longest || row_bytes == 64)) {
      // The padding after one row or image is also the padding before the next.
      const auto extent = [&](int side, int outputs) {
        return std::max(outputs, static_cast<int>(input.shape[2 + side]) +
                                     std::max(window.pad_before[side], window.pad_after[side]));
      };
      tilings.push_back({.has_halo = true,
                         .grid_height = extent(0, problem.output_height),
                         .grid_width = extent(1, problem.output_width),
                         .row_bytes = row_bytes,
                         .a_tiles = chunks,
                         .a_tile_taps = problem.taps()});
    }
  }
  return tilings;
}

/// Divides shared memory between the ring buffers of pixels and weights. Returns whether both fit.
bool size_rings(HopperTiling& tiling, const op::Window& window, const cuda::GpuInfo& gpu) {
  const int room = gpu.shared_bytes_per_sm() / tiling.resident_blocks -
                   gpu.traits().reserved_shared_bytes - HopperTiling::kBarrierBytes -
                   tiling.other_bytes();
  const int tap_bytes = tiling.channels * tiling.row_bytes;
  // With split-K, a block has only one output tile.
  const int max_stages = tiling.splits > 1 ? std::min(tiling.a_tiles, 12) : 12;
  const int min_stages = std::min(tiling.has_halo ? 2 : 4, max_stages);

  const int weight_tiles = tiling.slices * tiling.a_tiles;
  const int stages_beside_weights =
      (room - weight_tiles * tiling.a_tile_taps * tap_bytes) / tiling.a_tile_bytes();
  tiling.keeps_weights =
      stages_beside_weights >= min_stages && weight_tiles <= HopperTiling::kMaxStages;
  if (tiling.keeps_weights) {
    tiling.stage_taps = tiling.a_tile_taps;
    tiling.weight_stages = weight_tiles;
    tiling.pixel_stages = std::min(stages_beside_weights, max_stages);
    return true;
  }
  if (!tiling.has_halo) {
    tiling.pixel_stages = std::min(room / (tiling.a_tile_bytes() + tap_bytes), max_stages);
    tiling.weight_stages = tiling.pixel_stages;
    return tiling.pixel_stages >= 3;
  }
  tiling.stage_taps = window.size[1] * tap_bytes <= (12 << 10) ? window.size[1] : 1;
  tiling.pixel_stages = std::clamp(room / 3 / tiling.a_tile_bytes(), min_stages, max_stages);
  tiling.weight_stages =
      std::min((room - tiling.pixel_stages * tiling.a_tile_bytes()) / tiling.stage_bytes(),
               HopperTiling::kMaxStages);
  return tiling.weight_stages >= 3;
}

bool is_sensible(const HopperTiling& tiling, const ConvProblem& problem) {
  const std::int64_t needed = round_up(problem.output_channels, 16);
  const std::int64_t share = divide_up(needed, channel_blocks(problem, tiling) / problem.groups);
  const bool wastes_little =
      3 * round_up(needed, tiling.channels) <= 4 * needed && tiling.channels <= round_up(share, 32);
  return wastes_little && tiling.sums_per_thread() <= 128 &&
         tiling.sums_per_thread() + 32 <= tiling.registers().at_launch &&
         (!problem.has_prologue || tiling.channels <= 128) &&
         tiling.sums_per_thread() + tiling.prologue_registers + 40 <= tiling.registers().consumer &&
         tiling.a_tile_pixels <= Im2colDescriptor::kMaxPixels;
}

std::vector<HopperTiling> block_shapes(HopperTiling tiling, const ConvProblem& problem) {
  struct BlockShape {
    int warpgroups;
    int consumers;
    int resident_blocks;
  };
  constexpr BlockShape kShapes[] = {{1, 1, 2}, {2, 1, 2}, {1, 2, 2}, {1, 1, 1}, {2, 1, 1},
                                    {3, 1, 1}, {1, 2, 1}, {1, 3, 1}, {2, 2, 1}};
  const int halo = reach_of(problem.window, 0) * tiling.grid_width + reach_of(problem.window, 1);
  std::vector<HopperTiling> tilings;
  for (const BlockShape& shape : kShapes) {
    tiling.warpgroups = shape.warpgroups;
    tiling.consumers = shape.consumers;
    tiling.resident_blocks = shape.resident_blocks;
    for (const int tiles_m : {1, 2, 4}) {
      for (const int channels : kWidths) {
        tiling.tiles_m = tiles_m;
        tiling.channels = channels;
        tiling.a_tile_pixels = tiling.tile_pixels() + (tiling.has_halo ? halo : 0);
        tiling.norm_blocks = problem.has_norm ? channel_blocks(problem, tiling) : 1;
        tiling.prologue_registers = problem.has_prologue ? tiles_m * tiling.row_bytes / 8 + 16 : 0;
        if (is_sensible(tiling, problem)) {
          const int sums = tiling.sums_per_thread();
          const int held = problem.residual_registers(channels, sums);
          tiling.fetches_residual = held > 0 && sums + held + tiling.prologue_registers + 48 <=
                                                    tiling.registers().consumer;
          tiling.starts_from_residual = held > 0 && problem.adds_residual_first &&
                                        (problem.has_norm || !tiling.fetches_residual);
          tiling.fetches_residual &= !tiling.starts_from_residual;
          tilings.push_back(tiling);
        }
      }
    }
  }
  return tilings;
}

/// Tiles a pair's second convolution in the fewest passes; 0 passes if registers do not suffice.
SecondTiling tile_second(const HopperTiling& first, const ConvProblem& second) {
  SecondTiling tiling;
  tiling.depth_bytes = static_cast<int>(round_up(first.channels * second.element_bytes(), 32));
  for (const int max_channels : {128, 64, 32}) {
    const auto passes = static_cast<int>(divide_up(second.output_channels, max_channels));
    tiling.channels = *std::ranges::lower_bound(kWidths, divide_up(second.output_channels, passes));
    const int sums = first.tiles_m * tiling.channels / 2;
    const int residual = second.residual_registers(tiling.channels, sums);
    tiling.fetches_residual = residual > 0;
    tiling.registers = first.tiles_m * tiling.depth_bytes / 8 + sums + residual;
    if (sums <= 64 && tiling.registers + 40 <= first.registers().consumer) {
      tiling.passes = static_cast<int>(divide_up(second.output_channels, tiling.channels));
      break;
    }
  }
  return tiling;
}

/// Twins pay where a block that has its SM to itself streams many weights for each tile.
bool can_have_twins(const HopperTiling& tiling) {
  return !tiling.keeps_weights && tiling.cluster_blocks() == 1 && tiling.resident_blocks == 1 &&
         tiling.channels >= 96 && tiling.warpgroups * tiling.consumers > 1;
}

/// Tiles a pair whose first convolution has several blocks of channels, which become slices.
void slice_pair(HopperTiling& first, const ConvProblem& problem, const ConvProblem& second) {
  const int slice_bytes = first.channels * second.element_bytes();
  if (first.consumers > 1 || first.has_halo || problem.output_channels % first.channels != 0 ||
      slice_bytes % 128 != 0 || second.output_channels > 128) {
    return;
  }
  first.slices = problem.output_channels / first.channels;
  SecondTiling tiling{.passes = 1,
                      .channels = *std::ranges::lower_bound(kWidths, second.output_channels),
                      .depth_bytes = first.slices * slice_bytes};
  const int sums = first.tiles_m * tiling.channels / 2;
  // The first convolution's sums are in use meanwhile, and its operands take their place.
  tiling.registers = sums + first.sums_per_thread() * (first.fetches_residual ? 3 : 2) / 2;
  const int residual = second.residual_registers(tiling.channels, sums);
  tiling.fetches_residual =
      residual > 0 && tiling.registers + residual + 48 <= first.registers().consumer;
  tiling.registers += tiling.fetches_residual ? residual : 0;
  if (tiling.registers + 48 <= first.registers().consumer) {
    first.second = tiling;
  }
}

}  // namespace

std::vector<HopperTiling> hopper_tilings(const ConvProblem& problem, const Layout& input,
                                         const cuda::GpuInfo& gpu, const ConvProblem* second) {
  std::vector<HopperTiling> tilings;
  if (!gpu.traits().has_wgmma || problem.precision == Precision::kFp32 ||
      !fits_im2col(problem, input)) {
    return tilings;
  }
  for (const HopperTiling& layout : a_tile_layouts(problem, input)) {
    for (HopperTiling tiling : block_shapes(layout, problem)) {
      if (second != nullptr) {
        if (channel_blocks(problem, tiling) == 1) {
          tiling.second = tile_second(tiling, *second);
        } else {
          slice_pair(tiling, problem, *second);
        }
        if (tiling.second.passes == 0) {
          continue;
        }
      }
      // Split-K is for layers with few tiles, which never use the largest tile sizes.
      const bool may_split =
          tiling.consumers * tiling.tiles_m == 1 && tiling.warpgroups < 3 && second == nullptr;
      for (const int splits : {1, 2, 3, 4, 8}) {
        tiling.splits = splits;
        tiling.a_tiles = layout.a_tiles / splits;
        if ((may_split || splits == 1) && tiling.cluster_blocks() <= kMaxClusterBlocks &&
            layout.a_tiles % splits == 0 && size_rings(tiling, problem.window, gpu)) {
          tilings.push_back(tiling);
        }
      }
    }
  }
  for (std::size_t i = 0, count = tilings.size(); i < count; ++i) {
    if (can_have_twins(tilings[i])) {
      tilings.emplace_back(HopperTiling(tilings[i])).twins = 2;
    }
  }
  return tilings;
}

Im2colDescriptor im2col_descriptor(const ConvProblem& problem, const Layout& input,
                                   const HopperTiling& tiling) {
  const op::Window& window = problem.window;
  using enum Im2colDescriptor::Element;
  Im2colDescriptor im2col{.element = problem.precision == Precision::kInt8   ? kByte
                                     : problem.precision == Precision::kFp16 ? kFloat16
                                                                             : kTf32,
                          .pixels = tiling.a_tile_pixels,
                          .row_channels = tiling.row_bytes / problem.element_bytes(),
                          .row_bytes = tiling.row_bytes};
  im2col.extents[0] = input.shape[1];
  im2col.extents[3] = problem.images;
  im2col.strides_bytes.fill(input.item_stride / problem.images * problem.element_bytes());
  for (const int side : {0, 1}) {
    const int axis = 1 - side;
    const auto extent = static_cast<int>(input.shape[2 + side]);
    im2col.extents[1 + axis] = extent;
    if (extent > 1) {
      im2col.strides_bytes[axis] = input.strides[2 + side] * problem.element_bytes();
    }
    im2col.stride[axis] = window.stride[side];
    im2col.lower_corner[axis] = -window.pad_before[side];
    im2col.upper_corner[axis] = tiling.has_halo
                                    ? (side == 0 ? tiling.grid_height : tiling.grid_width) -
                                          window.pad_before[side] - extent
                                    : window.pad_after[side] - reach_of(window, side);
  }
  return im2col;
}

int channel_blocks(const ConvProblem& problem, const HopperTiling& tiling) {
  return problem.groups *
         static_cast<int>(
             divide_up(problem.output_channels, std::int64_t{tiling.slices} * tiling.channels));
}

std::int64_t persistent_blocks(const ConvProblem& problem, const HopperTiling& tiling,
                               int multiprocessors) {
  const int at_once = multiprocessors * tiling.resident_blocks / tiling.twins;
  const int sharers = tiling.may_roam() ? 1 : channel_blocks(problem, tiling);
  return std::int64_t{std::max(at_once / sharers, 1)} * sharers;
}

}  // namespace framejet
