// Products of two computed tensors, alone and as attention: see tile.cuh.

#include <fmt/core.h>

#include <algorithm>

#include "kernels/families.hpp"
#include "kernels/writer.hpp"

namespace framejet {
namespace {

/// Of a Tile.
int tile_bytes(std::int64_t rows, std::int64_t columns, Precision math) {
  const int element_bytes = math == Precision::kFp16 ? 2 : 4;
  return static_cast<int>(rows * (round_up(columns * element_bytes, 32) + 16));
}

std::int64_t rows_of(const LayerTensor& matrix) { return matrix.layout.shape.end()[-2]; }
std::int64_t columns_of(const LayerTensor& matrix) { return matrix.layout.shape.back(); }

/// A warp takes 16 rows. More warps share more, but may leave multiprocessors without a block.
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

TacticWriter start_tile_tactic(const char* kernel, const LayerTensor& output, Precision math,
                               int warps, std::int64_t block_columns) {
  TacticWriter writer(kernel, fmt::format("{} warps in {}", warps, to_string(math)), 32 * warps);
  Sites tiles = element_sites(output);
  tiles.extents.end()[-2] = divide_up(rows_of(output), 16 * warps);
  tiles.extents.back() = divide_up(columns_of(output), block_columns);
  writer.sites("TileSite", tiles, 1);
  writer.math(math);
  writer.integer("kRows", rows_of(output));
  writer.tensor("Output", output);
  return writer;
}

}  // namespace

std::vector<Tactic> tactics_for(const op::MatMul&, const Layer& layer, const TacticQuery& query) {
  const LayerTensor& output = layer.outputs[0];
  // What is stored as float32 may be past float16's range. TF32 has all of it.
  const bool is_narrow = std::ranges::all_of(layer.inputs, [](const LayerTensor& input) {
    return input.layout.element == DataType::kFloat16;
  });
  const Precision math = offered_precision(
      layer.precision == Precision::kFp16 && !is_narrow ? Precision::kTf32 : layer.precision,
      query.gpu);
  const std::int64_t depth = columns_of(layer.inputs[0]);
  const std::int64_t slab = std::min<std::int64_t>(round_up(depth, 16), 32);
  const std::int64_t columns = std::min<std::int64_t>(round_up(columns_of(output), 16), 64);

  std::vector<Tactic> tactics;
  for (const int warps : warp_counts(output, divide_up(columns_of(output), columns), query)) {
    TacticWriter writer = start_tile_tactic("matmul", output, math, warps, columns);
    writer.integer("kColumns", columns_of(output));
    writer.integer("kDepth", depth);
    writer.integer("kSlab", slab);
    writer.integer("kBlockColumns", columns);
    writer.tensor("Left", layer.inputs[0]);
    writer.tensor("Right", layer.inputs[1]);
    writer.tactic().shared_bytes = 2 * tile_bytes(16 * warps + columns, slab, math);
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

  std::vector<Tactic> tactics;
  for (const int warps : warp_counts(output, 1, query)) {
    // Without tensor cores, each product is so much code that a large tile takes long to compile.
    std::int64_t block_keys =
        math == Precision::kFp32 ? 16 : std::min<std::int64_t>(round_up(keys, 16), 64);
    const auto shared_bytes = [&] {
      return tile_bytes(16 * warps + 2 * block_keys, depth, math) +
             tile_bytes(2 * block_keys, columns_of(output), math);
    };
    while (block_keys > 0 && shared_bytes() > query.gpu.max_shared_bytes) {
      block_keys -= 16;
    }
    if (block_keys == 0) {
      continue;
    }
    TacticWriter writer = start_tile_tactic("attention", output, math, warps, columns_of(output));
    writer.integer("kKeys", keys);
    writer.integer("kDepth", depth);
    writer.integer("kValueDepth", columns_of(output));
    writer.integer("kBlockKeys", block_keys);
    writer.number("kScale", op.scale, DataType::kFloat32);
    writer.tensor("Queries", layer.inputs[0]);
    writer.tensor("Keys", layer.inputs[1]);
    writer.tensor("Values", layer.inputs[2]);
    writer.flag("kHasBias", layer.inputs.size() > 3);
    writer.tensor("Bias", layer.inputs.back());
    writer.tactic().shared_bytes = shared_bytes();
    tactics.push_back(writer.tactic());
  }
  return tactics;
}

}  // namespace framejet
