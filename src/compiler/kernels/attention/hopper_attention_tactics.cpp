#include <fmt/core.h>

#include <algorithm>

#include "compiler/kernels/attention/attention_tactics.hpp"
#include "compiler/kernels/warpgroup_registers.hpp"

namespace framejet {
namespace {

/// How attention_hopper divides a layer. attention_hopper.cuh defines the terms.
struct AttentionTiling {
  int warpgroups = 1;
  bool takes_turns = false;
  int tile_keys = 208;
  bool splits_keys = false;
  int twins = 1;
  int stages = 2;

  int resident_blocks() const { return warpgroups == 1 ? 2 : 1; }
  int threads() const { return 128 * (warpgroups + 1); }
  int job_rows() const { return splits_keys ? 64 : 64 * warpgroups; }
  int key_parts() const { return splits_keys ? warpgroups : 1; }
  int stage_keys() const { return key_parts() * tile_keys; }
  WarpgroupRegisters registers() const { return {warpgroups, resident_blocks()}; }
};

/// The length of the swizzled rows that a matrix is cut into.
int panel_row_bytes(const LayerTensor& matrix) {
  const std::int64_t bytes = 2 * columns_of(matrix);
  return bytes <= 32 ? 32 : (round_up(bytes, 64) % 128 == 0 ? 128 : 64);
}

int padded_columns(const LayerTensor& matrix) {
  return static_cast<int>(round_up(columns_of(matrix), panel_row_bytes(matrix) / 2));
}

int stage_bytes_of(const LayerTensor& matrix, int rows) {
  return static_cast<int>(round_up(std::int64_t{2} * rows * padded_columns(matrix), 1024));
}

/// Empty if the TMA cannot read the matrices.
std::optional<cuda::TileDescriptor> describe_tiles(const LayerTensor& matrix, int rows) {
  const Layout& layout = matrix.layout;
  const auto rank = static_cast<int>(layout.shape.size());
  if (matrix.constant || layout.element != DataType::kFloat16 || rank > 4 ||
      vector_width(matrix, rank - 1) < 8 || layout.strides[rank - 2] <= 0) {
    return std::nullopt;
  }
  cuda::TileDescriptor tiles{.rows = rows, .row_bytes = panel_row_bytes(matrix)};
  tiles.extents.fill(1);
  tiles.extents[0] = columns_of(matrix);
  tiles.strides_bytes.fill(2 * layout.item_stride);
  for (int i = 1; i < rank; ++i) {
    const int axis = rank - 1 - i;
    if (layout.strides[axis] < 0) {
      return std::nullopt;
    }
    if (layout.shape[axis] > 1 && layout.strides[axis] > 0) {
      tiles.extents[i] = layout.shape[axis];
      tiles.strides_bytes[i - 1] = 2 * layout.strides[axis];
    }
  }
  return tiles;
}

/// The rings, and the memory in which warpgroups join their results.
int ring_bytes(const Layer& layer, const AttentionTiling& tiling) {
  const int parts = tiling.splits_keys ? tiling.warpgroups : 0;
  return 2 * stage_bytes_of(layer.inputs[0], tiling.job_rows()) +
         tiling.stages * (stage_bytes_of(layer.inputs[1], tiling.stage_keys()) +
                          stage_bytes_of(layer.inputs[2], tiling.stage_keys())) +
         parts * 256 * (padded_columns(layer.inputs[2]) + 8);
}

/// Shrinks the tiles to fit registers and shared memory, and evens them out. False if none fits.
bool fit_tiles(AttentionTiling& tiling, const Layer& layer, const cuda::GpuInfo& gpu) {
  const std::int64_t keys = divide_up(rows_of(layer.inputs[1]), tiling.key_parts());
  // A thread has half a register for each key's score, and a quarter for its weight.
  const int spare = tiling.registers().consumer - padded_columns(layer.inputs[2]) / 2 -
                    (layer.inputs.size() > 3 ? 56 : 32);
  const int room = gpu.shared_bytes_per_sm() / tiling.resident_blocks() - 2048;
  // One wgmma must fit the registers at launch, and one copy has at most 256 rows.
  const int largest = std::min({tiling.tile_keys, 4 * spare / 3,
                                2 * (tiling.registers().at_launch - 32), 256 / tiling.key_parts()});
  for (int most = largest / 16 * 16; most >= 48; most -= 16) {
    tiling.tile_keys = static_cast<int>(round_up(divide_up(keys, divide_up(keys, most)), 16));
    // Two tiles make no loop, and the compiler then gives each its own registers for the scores.
    if (divide_up(keys, tiling.tile_keys) == 2 && 5 * tiling.tile_keys > 4 * spare) {
      continue;
    }
    for (tiling.stages = 4; tiling.stages >= 2; --tiling.stages) {
      if (ring_bytes(layer, tiling) <= room) {
        return true;
      }
    }
  }
  return false;
}

std::int64_t jobs_per_item(const LayerTensor& output, const AttentionTiling& tiling) {
  return element_count(output.layout.shape) / rows_of(output) / columns_of(output) *
         round_up(divide_up(rows_of(output), tiling.job_rows()), tiling.twins);
}

/// A rough time, good enough to rank tilings. Warpgroups that share an SM hide each other's waits.
double estimate_clocks(const Layer& layer, const AttentionTiling& tiling,
                       const TacticQuery& query) {
  const std::int64_t jobs =
      divide_up(query.batch * jobs_per_item(layer.outputs[0], tiling), query.gpu.multiprocessors);
  const std::int64_t tiles = divide_up(rows_of(layer.inputs[1]), tiling.stage_keys());
  const auto together = static_cast<double>(tiling.warpgroups *
                                            std::min<std::int64_t>(jobs, tiling.resident_blocks()));
  return static_cast<double>(
             jobs * tiling.warpgroups *
             (tiles * (tiling.tile_keys + 16) + 48 * std::int64_t{tiling.key_parts()})) *
         (3 + 5 / together) * (tiling.takes_turns ? 0.96 : 1);
}

std::optional<Tactic> write_hopper_attention(const Layer& layer, const AttentionTiling& tiling,
                                             const cuda::GpuInfo& gpu) {
  TacticWriter writer("attention_hopper",
                      fmt::format("{} groups of 64x{}{}{}{}", tiling.warpgroups, tiling.tile_keys,
                                  tiling.takes_turns ? " in turns" : "",
                                  tiling.splits_keys ? " that split the keys" : "",
                                  tiling.twins > 1 ? ", as twins" : ""),
                      tiling.threads());
  Tactic& tactic = writer.tactic();
  for (int i = 0; i < 3; ++i) {
    const auto tiles = describe_tiles(
        layer.inputs[i], i == 0 ? tiling.job_rows() : tiling.stage_keys() / tiling.twins);
    if (!tiles) {
      return std::nullopt;
    }
    tactic.descriptors.emplace_back(*tiles);
  }
  write_attention(writer, layer, round_up(rows_of(layer.inputs[1]), tiling.stage_keys()), 4);
  const Shape& shape = layer.outputs[0].layout.shape;
  writer.math(Precision::kFp16, false);
  writer.integer("kWindows", shape.size() > 3 ? shape.end()[-4] : 1);
  writer.integer("kHeads", shape.size() > 2 ? shape.end()[-3] : 1);
  writer.integer("kRowBytes", panel_row_bytes(layer.inputs[1]));
  writer.integer("kValueRowBytes", panel_row_bytes(layer.inputs[2]));
  writer.integer("kWarpgroups", tiling.warpgroups);
  writer.flag("kTakesTurns", tiling.takes_turns);
  writer.flag("kSplitsKeys", tiling.splits_keys);
  writer.integer("kTwins", tiling.twins);
  writer.integer("kTileKeys", tiling.tile_keys);
  writer.integer("kStages", tiling.stages);
  writer.integer("kBarriersOffset", ring_bytes(layer, tiling));
  writer.integer("kResidentBlocks", tiling.resident_blocks());
  writer.integer("kConsumerRegisters", tiling.registers().consumer);
  writer.integer("kProducerRegisters", WarpgroupRegisters::kProducer);
  tactic.shared_bytes = ring_bytes(layer, tiling) + 1024;
  tactic.work_per_item = jobs_per_item(layer.outputs[0], tiling);
  tactic.work_per_block = tactic.repeats = tactic.cluster_blocks = tiling.twins;
  tactic.max_blocks = std::int64_t{gpu.multiprocessors} * tiling.resident_blocks() / tiling.twins;
  tactic.can_run_backwards = true;
  return tactic;
}

}  // namespace

std::vector<Tactic> hopper_attention_tactics(const op::Attention& op, const Layer& layer,
                                             const TacticQuery& query) {
  if (!query.gpu.traits().has_wgmma || layer.precision != Precision::kFp16 || !op.tokens.empty() ||
      std::min(rows_of(layer.outputs[0]), rows_of(layer.inputs[1])) <= 64) {
    return {};
  }
  std::vector<AttentionTiling> tilings;
  for (AttentionTiling tiling : {AttentionTiling{1},
                                 {2, true},
                                 {2, false, 128},
                                 {3, true},
                                 {4},
                                 {2, true, 128, true, 2},
                                 {3, true, 80, true, 2},
                                 {2, true, 128, true}}) {
    if (fit_tiles(tiling, layer, query.gpu)) {
      tilings.push_back(tiling);
    }
  }
  std::ranges::stable_sort(tilings, {}, [&](const AttentionTiling& tiling) {
    return estimate_clocks(layer, tiling, query);
  });
  std::vector<Tactic> tactics;
  for (const AttentionTiling& tiling : tilings) {
    if (std::optional<Tactic> tactic = write_hopper_attention(layer, tiling, query.gpu)) {
      tactics.push_back(*std::move(tactic));
    }
  }
  return tactics;
}

}  // namespace framejet
