#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "compiler/kernels/codegen/writer.hpp"
#include "compiler/kernels/conv/fused_steps.hpp"
#include "compiler/kernels/families.hpp"

namespace framejet {
namespace {

/// One thread's share: see depthwise_tile.cuh.
struct DepthwiseTile {
  int rows = 1;
  int run = 1;
  int width = 1;
  bool holds_weights = false;  ///< All of them, in registers.

  bool operator==(const DepthwiseTile&) const = default;
};

/// Packs a constant [C, ...] into `layout`: channels innermost, and padded to whole vectors.
Table channels_innermost(const LayerTensor& operand, const Layout& layout) {
  return {fmt::format("{} as depthwise {}", operand.value, to_string(layout.element)),
          [tensor = *operand.constant, layout] {
            Tensor table({layout.element, {layout.shape[2], layout.shape[3], layout.strides[3]}});
            scatter(tensor.reshaped(layout.shape), layout, table.bytes().data());
            return table;
          }};
}

/// Large tiles load less, but leave a small tensor with too few threads. There it is the latency of
/// the loads that counts, so the weights are loaded before the previous kernel ends.
std::vector<DepthwiseTile> likely_tiles(const Layer& layer, const TacticQuery& query) {
  const op::Window& window = std::get<op::Conv>(layer.op).window;
  const std::int64_t per_sm =
      query.batch * element_count(layer.outputs[0].layout.shape) / query.gpu.multiprocessors;
  const bool is_wide = window.size[0] * window.size[1] > 9;
  if (per_sm < 8192) {
    const int run = per_sm < 1024 ? 1 : 2;
    return {
        {1, run, 4, true}, {1, 2 * run, 4, true}, {2, 2 * run, 2, true}, {1, run, 8}, {1, 2, 4}};
  }
  if (window.stride[1] > 1 || window.dilation != op::Window{}.dilation) {
    return {{1, 4, 4}, {1, 2, 8}, {1, 4, 8}, {2, 4, 4}, {2, 2, 4}, {1, 2, 4}};
  }
  if (is_wide) {
    return {{1, 8, 4}, {2, 8, 4}, {2, 8, 2}, {4, 8, 2}, {4, 4, 4}, {2, 4, 4}, {2, 8, 2, true}};
  }
  return {{2, 4, 4}, {1, 4, 8}, {4, 4, 4}, {2, 2, 8}, {1, 4, 4}, {2, 8, 4}, {1, 2, 8}};
}

/// The likely tiles, shrunk to cover the output evenly and to fit the registers.
std::vector<DepthwiseTile> tiles_for(const Layer& layer, const TacticQuery& query) {
  constexpr int kMaxHeldWeights = 100;
  constexpr int kMaxHeldPixels = 120;
  const op::Window& window = std::get<op::Conv>(layer.op).window;
  const Shape& output = layer.outputs[0].layout.shape;
  const auto evened = [](std::int64_t extent, int most) {
    return static_cast<int>(divide_up(extent, divide_up(extent, most)));
  };
  const int taps = window.size[0] * window.size[1];
  std::vector<DepthwiseTile> tiles;
  for (DepthwiseTile tile : likely_tiles(layer, query)) {
    tile.rows = evened(output[2], tile.rows);
    tile.run = evened(output[3], tile.run);
    tile.width = std::min(tile.width, vector_width(layer.inputs[0], 1));
    tile.holds_weights &= 2 * taps <= kMaxHeldWeights;
    while (tile.width > 2 && ((tile.holds_weights && tile.width * taps > kMaxHeldWeights) ||
                              tile.width * (window.size[1] + tile.run) > kMaxHeldPixels)) {
      tile.width /= 2;
    }
    if (std::ranges::count(tiles, tile) == 0) {
      tiles.push_back(tile);
    }
  }
  return tiles;
}

std::int64_t tiles_per_image(const Layer& layer, const DepthwiseTile& tile) {
  const Shape& output = layer.outputs[0].layout.shape;
  return divide_up(output[2], tile.rows) * divide_up(output[3], tile.run);
}

int vectors_of(const Layer& layer, const DepthwiseTile& tile) {
  return static_cast<int>(divide_up(layer.outputs[0].layout.shape[1], tile.width));
}

/// Writes what DepthwiseTile needs, and sets the work to the tiles of an item.
TacticWriter start_depthwise(const char* kernel, const Layer& layer, const DepthwiseTile& tile,
                             int threads) {
  const auto& op = std::get<op::Conv>(layer.op);
  const LayerTensor& input = layer.inputs[0];
  const Shape& output = layer.outputs[0].layout.shape;
  const std::int64_t padded = round_up(op.groups, 8);
  // Float32 weights need no conversion, but more than four need two loads.
  const bool is_narrow = tile.width > 4 && input.layout.element == DataType::kFloat16;
  const Layout weights{is_narrow ? DataType::kFloat16 : DataType::kFloat32,
                       {1, op.groups, op.window.size[0], op.window.size[1]},
                       {0, 1, op.window.size[1] * padded, padded}};
  const Layout bias{DataType::kFloat32, {1, op.groups, 1, 1}, {0, 1, padded, padded}};

  TacticWriter writer(kernel,
                      fmt::format("{}x{} pixels of {}{}", tile.rows, tile.run, tile.width,
                                  tile.holds_weights ? " with held weights" : ""),
                      threads);
  writer.window(op.window, input.layout.shape);
  writer.integer("kImages", output[0]);
  writer.integer("kChannels", output[1]);
  writer.integer("kOutputHeight", output[2]);
  writer.integer("kOutputWidth", output[3]);
  writer.integer("kTileRows", tile.rows);
  writer.integer("kRun", tile.run);
  writer.integer("kWidth", tile.width);
  writer.flag("kHoldsWeights", tile.holds_weights);
  writer.flag("kUnrollsRows", tile.holds_weights || op.window.size[0] <= 3);
  writer.tensor("Input", input);
  writer.tensor("Output", layer.outputs[0]);
  writer.tensor("Weights", channels_innermost(layer.inputs[1], weights), weights);
  writer.tensor("Bias", channels_innermost(layer.inputs[2], bias), bias);
  writer.epilogue(op.epilogue, layer.conv_operands(), layer.outputs[0]);
  writer.tactic().work_per_item = output[0] * tiles_per_image(layer, tile);
  writer.tactic().can_run_backwards = true;
  return writer;
}

std::optional<Tactic> with_norm(const LayerPair& pair, const DepthwiseTile& tile) {
  constexpr int kMaxStaticSharedBytes = 48 << 10;
  const int vectors = vectors_of(pair.first, tile);
  const int block_tiles = std::max(192 / vectors, 1);
  const int pixels = tile.rows * tile.run;
  // A thread with a large tile needs more registers than a large block leaves it.
  const int max_threads = pixels * tile.width > 32 ? 256 : 384;
  const std::optional<Layer> norm = as_fused_norm(pair);
  if (!norm || pair.first.outputs[0].layout.shape[1] % tile.width != 0 || vectors > max_threads ||
      4 * (vectors + 41) * block_tiles * pixels > kMaxStaticSharedBytes) {
    return std::nullopt;
  }
  TacticWriter writer =
      start_depthwise("conv_depthwise_norm", pair.first, tile,
                      static_cast<int>(round_up(std::int64_t{block_tiles} * vectors, 32)));
  writer.integer("kBlockTiles", block_tiles);
  write_fused_norm(writer, *norm, pair.has_other_readers);
  writer.tactic().work_per_block = block_tiles;
  return writer.tactic();
}

std::optional<Tactic> with_mean(const LayerPair& pair, const DepthwiseTile& tile,
                                const TacticQuery& query) {
  const std::int64_t images = pair.first.outputs[0].layout.shape[0];
  const std::int64_t tiles = tiles_per_image(pair.first, tile);
  const int vectors = vectors_of(pair.first, tile);
  const auto blocks = [&](int block_vectors) {
    return query.batch * images * divide_up(vectors, block_vectors);
  };
  // A block takes as many channels as leave enough blocks, and at least a sector of memory.
  const int fewest = std::min(16 / tile.width, 8);
  int block_vectors = 32;
  while (block_vectors > fewest &&
         (blocks(block_vectors) < 4 * std::int64_t{query.gpu.multiprocessors} ||
          8 * round_up(vectors, block_vectors) > 9 * std::int64_t{vectors})) {
    block_vectors /= 2;
  }
  const bool fills_gpu = 2 * blocks(block_vectors) >= query.gpu.multiprocessors;
  const auto threads = static_cast<int>(std::clamp<std::int64_t>(
      round_up(tiles * block_vectors, 32), 32,
      blocks(block_vectors) < 2 * std::int64_t{query.gpu.multiprocessors} ? 384 : 128));
  if (!fills_gpu && tiles * block_vectors > threads) {
    return std::nullopt;
  }
  TacticWriter writer = start_depthwise("conv_depthwise_mean", pair.first, tile, threads);
  writer.integer("kBlockVectors", block_vectors);
  writer.flag("kStoresInput", pair.has_other_readers);
  writer.tensor("Means", pair.second.outputs[0]);
  writer.tactic().work_per_item = images * divide_up(vectors, block_vectors);
  return writer.tactic();
}

}  // namespace

bool is_depthwise(const Layer& layer) {
  const auto* conv = std::get_if<op::Conv>(&layer.op);
  return conv != nullptr && conv->groups > 1 && conv->groups == layer.inputs[0].layout.shape[1] &&
         conv->groups == layer.outputs[0].layout.shape[1];
}

std::vector<Tactic> depthwise_tactics(const Layer& layer, const TacticQuery& query) {
  std::vector<Tactic> tactics;
  for (const DepthwiseTile& tile : tiles_for(layer, query)) {
    Tactic& tactic =
        tactics.emplace_back(start_depthwise("conv_depthwise", layer, tile, 128).tactic());
    tactic.work_per_item *= vectors_of(layer, tile);
    tactic.work_per_block = tactic.threads;
  }
  return tactics;
}

std::vector<Tactic> depthwise_tactics(const LayerPair& pair, const TacticQuery& query) {
  std::vector<Tactic> tactics;
  for (const DepthwiseTile& tile : tiles_for(pair.first, query)) {
    if (!fits_arguments(pair) || std::ssize(tactics) == query.count) {
      break;
    }
    if (std::optional<Tactic> tactic = holds_any<op::Normalize>(pair.second.op)
                                           ? with_norm(pair, tile)
                                           : with_mean(pair, tile, query)) {
      tactics.push_back(*std::move(tactic));
    }
  }
  return tactics;
}

}  // namespace framejet
