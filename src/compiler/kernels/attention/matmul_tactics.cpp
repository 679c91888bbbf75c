#include <fmt/core.h>

#include <algorithm>

#include "compiler/kernels/attention/attention_tactics.hpp"
#include "compiler/kernels/codegen/writer.hpp"
#include "compiler/kernels/families.hpp"

namespace framejet {
namespace {

int tile_bytes(std::int64_t rows, std::int64_t columns, Precision math) {
  const int element_bytes = math == Precision::kFp16 ? 2 : 4;
  return static_cast<int>(rows * (round_up(columns * element_bytes, 32) + 16));
}

/// A warp takes 16 rows. More warps per block share more loads, but may leave SMs idle.
std::vector<int> warp_counts(const LayerTensor& output, std::int64_t column_blocks,
                             const TacticQuery& query) {
  const std::int64_t matrices =
      element_count(output.layout.shape) / rows_of(output) / columns_of(output);
  const std::int64_t blocks =
      query.batch * matrices * column_blocks * divide_up(rows_of(output), 64);
  std::vector counts =
      blocks >= query.gpu.multiprocessors / 2 ? std::vector{4, 8, 2, 1} : std::vector{2, 4, 1};
  std::erase_if(counts, [&](int warps) { return warps > 1 && 8 * warps >= rows_of(output); });
  return counts;
}

struct WarpGrid {
  int rows = 1;
  int keys = 1;
};

/// If the queries alone would leave most of the GPU idle, warps split the keys too.
std::vector<WarpGrid> attention_grids(const LayerTensor& output, std::int64_t keys,
                                      const TacticQuery& query) {
  const std::int64_t rows = query.batch * element_count(output.layout.shape) / columns_of(output);
  const bool is_sparse = rows / 16 <= 4 * std::int64_t{query.gpu.multiprocessors};
  std::vector<WarpGrid> grids;
  for (const WarpGrid grid : {WarpGrid{2, 4}, {2, 5}, {2, 2}, {4, 2}, {1, 4}}) {
    if (is_sparse && keys > 16 * grid.keys && rows_of(output) > 8 * (grid.rows - 1)) {
      grids.push_back(grid);
    }
  }
  for (const int warps : warp_counts(output, 1, query)) {
    grids.push_back({warps});
  }
  return grids;
}

TacticWriter start_tile_tactic(const char* kernel, const LayerTensor& output, Precision math,
                               WarpGrid warps, std::int64_t block_columns) {
  TacticWriter writer(kernel,
                      fmt::format("{}x{} warps in {}", warps.rows, warps.keys, to_string(math)),
                      32 * warps.rows * warps.keys);
  ThreadMap tiles = element_map(output);
  tiles.extents.end()[-2] = divide_up(rows_of(output), 16 * warps.rows);
  tiles.extents.back() = divide_up(columns_of(output), block_columns);
  writer.thread_map("TileCoord", tiles, 1);
  return writer;
}

void write_windows(TacticWriter& writer, const op::Attention& op, const LayerTensor& output) {
  writer.flag("kHasWindows", !op.tokens.empty());
  if (!op.tokens.empty()) {
    const auto make = [tokens = op.tokens] { return Tensor::of({std::ssize(tokens)}, tokens); };
    writer.integer("kTokensSlot", writer.table({fmt::format("tokens of {}", output.value), make}));
  }
}

}  // namespace

std::vector<Tactic> tactics_for(const op::MatMul&, const Layer& layer, const TacticQuery& query) {
  const LayerTensor& output = layer.outputs[0];
  // A float32 operand may exceed float16's range, which TF32 covers.
  const bool is_narrow = std::ranges::all_of(layer.inputs, [](const LayerTensor& input) {
    return input.layout.element == DataType::kFloat16;
  });
  const Precision math = offered_precision(
      layer.precision == Precision::kFp16 && !is_narrow ? Precision::kTf32 : layer.precision,
      query.gpu);
  const std::int64_t depth = columns_of(layer.inputs[0]);
  const std::int64_t tile_depth = std::min<std::int64_t>(round_up(depth, 16), 32);
  const std::int64_t columns = std::min<std::int64_t>(round_up(columns_of(output), 16), 64);

  std::vector<Tactic> tactics;
  for (const int warps : warp_counts(output, divide_up(columns_of(output), columns), query)) {
    TacticWriter writer = start_tile_tactic("matmul", output, math, {warps}, columns);
    writer.math(math, splits_float32(math, depth, query.gpu));
    writer.tensor("Output", output);
    writer.integer("kRows", rows_of(output));
    writer.integer("kColumns", columns_of(output));
    writer.integer("kDepth", depth);
    writer.integer("kTileDepth", tile_depth);
    writer.integer("kBlockColumns", columns);
    writer.tensor("Left", layer.inputs[0]);
    writer.tensor("Right", layer.inputs[1]);
    writer.tactic().shared_bytes = 2 * tile_bytes(16 * warps + columns, tile_depth, math);
    tactics.push_back(writer.tactic());
  }
  return tactics;
}

std::vector<Tactic> tactics_for(const op::Attention& op, const Layer& layer,
                                const TacticQuery& query) {
  const LayerTensor& output = layer.outputs[0];
  const Precision math = offered_precision(layer.precision, query.gpu);
  const std::int64_t keys = rows_of(layer.inputs[1]);
  const std::int64_t depth = columns_of(layer.inputs[1]);

  const bool is_split = splits_float32(math, depth, query.gpu);
  // In float32, each mma expands to so much code that a large tile compiles slowly.
  const int max_warp_keys = math != Precision::kFp32 ? 80 : (is_split ? 48 : 16);

  std::vector<Tactic> tactics;
  for (const WarpGrid warps : attention_grids(output, keys, query)) {
    const std::int64_t share = round_up(divide_up(keys, warps.keys), 16);
    std::int64_t warp_keys = share <= max_warp_keys ? share : std::min(max_warp_keys, 64);
    const auto shared_bytes = [&] {
      const std::int64_t staged_keys = (warp_keys == share ? 1 : 2) * warps.keys * warp_keys;
      const int parts = (warps.keys == 1 ? 0 : warps.keys) * warps.rows *
                        tile_bytes(16, round_up(columns_of(output), 16) + 4, Precision::kFp32);
      return std::max(tile_bytes(16 * warps.rows + staged_keys, depth, math) +
                          tile_bytes(staged_keys, columns_of(output), math),
                      parts);
    };
    while (warp_keys > 0 && shared_bytes() > query.gpu.max_shared_bytes) {
      warp_keys -= 16;
    }
    if (warp_keys == 0) {
      continue;
    }
    TacticWriter writer = start_tile_tactic("attention", output, math, warps, columns_of(output));
    writer.math(math, is_split);
    write_attention(writer, layer, round_up(keys, warps.keys * warp_keys));
    writer.integer("kKeyWarps", warps.keys);
    writer.integer("kWarpKeys", warp_keys);
    write_windows(writer, op, output);
    writer.tactic().shared_bytes = shared_bytes();
    tactics.push_back(writer.tactic());
  }
  // A warpgroup takes 64 queries, so few of them keep few SMs busy.
  const std::int64_t warpgroups =
      query.batch * element_count(output.layout.shape) / columns_of(output) / 64;
  const std::int64_t rank = 2 * warpgroups >= query.gpu.multiprocessors ? 0 : 4;
  const std::vector<Tactic> hopper = hopper_attention_tactics(op, layer, query);
  tactics.insert(tactics.begin() + std::min(rank, std::ssize(tactics)), hopper.begin(),
                 hopper.end());
  return tactics;
}

}  // namespace framejet
