#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "kernels/conv_problem.hpp"
#include "kernels/families.hpp"
#include "kernels/writer.hpp"

namespace framejet {
namespace {

constexpr std::size_t kFirstEpilogueInput = 3;

void write_epilogue(TacticWriter& writer, const op::Conv& op, const Layer& layer) {
  writer.epilogue(op.epilogue, std::span(layer.inputs).subspan(kFirstEpilogueInput),
                  layer.outputs[0]);
}

/// Makes the pixels of a 1x1 convolution one long row, if every operand allows it. That spares the
/// kernel a division for each pixel.
Layer with_pixels_in_a_row(const op::Conv& op, const Layer& layer) {
  const Shape& output = layer.outputs[0].layout.shape;
  const auto flatten = [&](LayerTensor& operand) {
    Shape& shape = operand.layout.shape;
    Strides& strides = operand.layout.strides;
    strides.insert(strides.begin(), 4 - shape.size(), 0);
    shape.insert(shape.begin(), 4 - shape.size(), 1);
    if (shape[2] * shape[3] == 1) {
      return true;
    }
    const bool is_even =
        shape[2] == output[2] && shape[3] == output[3] && strides[2] == strides[3] * shape[3];
    shape = {shape[0], shape[1], 1, shape[2] * shape[3]};
    return is_even;
  };
  Layer flat = layer;
  const bool flattens =
      op.window == op::Window{} && flatten(flat.inputs[0]) && flatten(flat.outputs[0]) &&
      std::all_of(flat.inputs.begin() + kFirstEpilogueInput, flat.inputs.end(), flatten);
  return flattens ? flat : layer;
}

ConvProblem describe(const op::Conv& op, const Layer& layer, const cuda::GpuInfo& gpu) {
  const Shape& output = layer.outputs[0].layout.shape;
  ConvProblem problem{op.window, offered_precision(layer.precision, gpu),
                      static_cast<int>(output[0]), static_cast<int>(output[2]),
                      static_cast<int>(output[3])};
  const auto inputs = static_cast<int>(layer.inputs[0].layout.shape[1]);
  const auto outputs = static_cast<int>(output[1]);
  problem.groups = op.groups;
  while (problem.groups > 1 &&
         (op.groups % problem.groups != 0 || inputs / problem.groups % problem.per_vector() != 0 ||
          outputs / problem.groups % 8 != 0)) {
    --problem.groups;
  }
  problem.input_channels = inputs / problem.groups;
  problem.output_channels = outputs / problem.groups;
  return problem;
}

void write_product(TacticWriter& writer, const Layer& layer, const ConvProblem& problem,
                   const ConvTiling& tiling) {
  writer.math(problem.precision);
  writer.window(problem.window, layer.inputs[0].layout.shape);
  writer.integer("kImages", problem.images);
  writer.integer("kOutputHeight", problem.output_height);
  writer.integer("kOutputWidth", problem.output_width);
  writer.integer("kGroups", problem.groups);
  writer.integer("kInputChannels", problem.input_channels);
  writer.integer("kOutputChannels", problem.output_channels);

  writer.integer("kTilesM", tiling.tiles_m);
  writer.integer("kTilesN", tiling.tiles_n);
  writer.integer("kWarpsM", tiling.warps_m);
  writer.integer("kWarpsN", tiling.warps_n);
  writer.integer("kWarpsK", tiling.warps_k);
  writer.integer("kAhead", tiling.ahead);
  writer.integer("kUnrolledTurns", tiling.unrolled_turns);
  writer.integer("kRun", tiling.run());
  writer.integer("kPixelVectors", tiling.pixel_vectors);

  writer.tensor("Input", layer.inputs[0]);
  writer.tensor("Output", layer.outputs[0]);
  writer.integer("kWeightsSlot", writer.table(packed_weights(layer.inputs[1], problem, tiling)));
  writer.tensor(
      "Bias", padded_bias(layer.inputs[2], problem, tiling),
      {DataType::kFloat32, {channel_blocks(problem, tiling) * tiling.block_channels()}, {1}});
}

Tactic make_tactic(const op::Conv& op, const Layer& layer, const ConvProblem& problem,
                   const ConvTiling& tiling, const cuda::GpuInfo& gpu) {
  const bool is_patch = tiling.kernel == ConvTiling::Kernel::kPatch;
  TacticWriter writer(is_patch ? "conv_patch" : "conv_gemm",
                      fmt::format("{}x{}x{} warps of {}x{}", tiling.warps_m, tiling.warps_n,
                                  tiling.warps_k, 16 * tiling.tiles_m, 16 * tiling.tiles_n),
                      32 * tiling.warps());
  write_product(writer, layer, problem, tiling);
  write_epilogue(writer, op, layer);
  writer.integer("kResidentBlocks", resident_blocks(tiling, gpu));

  Tactic& tactic = writer.tactic();
  tactic.shared_bytes = tiling.shared_bytes();
  tactic.repeats = channel_blocks(problem, tiling);
  if (is_patch) {
    writer.integer("kTileHeight", tiling.tile_height);
    writer.integer("kTileWidth", tiling.tile_width);
    writer.integer("kPixelPitch", tiling.pixel_pitch);
    writer.integer("kRowPitch", tiling.row_pitch);
    tactic.work_per_item = problem.images * patches_per_image(problem, tiling);
  } else {
    const op::Window none;
    writer.integer("kStageTurns", tiling.stage_turns);
    writer.integer("kStages", tiling.stages);
    writer.flag("kIsPadded",
                op.window.pad_before != none.pad_before || op.window.pad_after != none.pad_after);
    tactic.work_per_item =
        std::int64_t{problem.images} * problem.output_height * problem.output_width;
    tactic.work_per_block = tiling.block_pixels();
  }
  return tactic;
}

/// Best first. The model errs alike for tilings with the same warp tile, so each further one of
/// those is put back a little: a short list should hold different bets.
std::vector<ConvTiling> rank_tilings(const ConvProblem& problem, const TacticQuery& query) {
  std::vector<std::pair<double, ConvTiling>> rest;
  for (const ConvTiling& tiling : conv_tilings(problem, query.gpu)) {
    rest.emplace_back(estimate_clocks(problem, tiling, query.gpu, query.batch), tiling);
  }
  std::vector<ConvTiling> ranked;
  while (!rest.empty() && std::ssize(ranked) < query.count) {
    const auto best =
        std::ranges::min_element(rest, {}, [](const auto& entry) { return entry.first; });
    const ConvTiling chosen = best->second;
    ranked.push_back(chosen);
    rest.erase(best);
    for (auto& [clocks, tiling] : rest) {
      const bool is_alike = tiling.kernel == chosen.kernel && tiling.tiles_m == chosen.tiles_m &&
                            tiling.tiles_n == chosen.tiles_n && tiling.warps_k == chosen.warps_k;
      clocks *= is_alike ? 1.05 : 1;
    }
  }
  return ranked;
}

/// A constant [C, ...] with its channels innermost and padded to whole vectors, as `layout` says.
Table channels_innermost(const LayerTensor& operand, const Layout& layout) {
  return {fmt::format("{} as depthwise {}", operand.value, to_string(layout.element)),
          [tensor = *operand.constant, layout] {
            Tensor table({layout.element, {layout.shape[2], layout.shape[3], layout.strides[3]}});
            scatter(tensor.reshaped(layout.shape), layout, table.bytes().data());
            return table;
          }};
}

}  // namespace

std::vector<Tactic> conv_tactics(const op::Conv& op, const Layer& layer, const TacticQuery& query) {
  const Layer flat = with_pixels_in_a_row(op, layer);
  const ConvProblem problem = describe(op, flat, query.gpu);
  std::vector<Tactic> tactics;
  for (const ConvTiling& tiling : rank_tilings(problem, query)) {
    tactics.push_back(make_tactic(op, flat, problem, tiling, query.gpu));
  }
  return tactics;
}

bool is_depthwise(const op::Conv& op, const Layer& layer) {
  return op.groups > 1 && op.groups == layer.inputs[0].layout.shape[1] &&
         op.groups == layer.outputs[0].layout.shape[1];
}

std::vector<Tactic> depthwise_tactics(const op::Conv& op, const Layer& layer,
                                      const TacticQuery& query) {
  constexpr int kThreads = 128;
  const LayerTensor& input = layer.inputs[0];
  const Shape& output = layer.outputs[0].layout.shape;
  const std::int64_t padded = round_up(op.groups, 8);
  const Layout weights{input.layout.element,
                       {1, op.groups, op.window.size[0], op.window.size[1]},
                       {0, 1, op.window.size[1] * padded, padded}};
  const Layout bias{DataType::kFloat32, {1, op.groups, 1, 1}, {0, 1, padded, padded}};

  // Long runs load less, but leave a small tensor with too few threads.
  const bool is_large = query.batch * element_count(output) >= query.gpu.multiprocessors * 32768;
  const int widest = vector_width(input, 1);
  std::vector<Tactic> tactics;
  for (const int run : is_large ? std::array{4, 2, 1} : std::array{1, 2, 4}) {
    for (const int width : std::set<int, std::greater<>>{widest, std::min(widest, 4)}) {
      TacticWriter writer("conv_depthwise", fmt::format("{} pixels of {}", run, width), kThreads);
      const Shape runs{output[0], output[1], output[2], divide_up(output[3], run)};
      writer.sites("ThreadSite", {runs, {0, 2, 3, 1}, 1, width}, kThreads);
      writer.window(op.window, input.layout.shape);
      writer.integer("kRun", run);
      writer.integer("kOutputWidth", output[3]);
      writer.tensor("Input", input);
      writer.tensor("Output", layer.outputs[0]);
      writer.tensor("Weights", channels_innermost(layer.inputs[1], weights), weights);
      writer.tensor("Bias", channels_innermost(layer.inputs[2], bias), bias);
      write_epilogue(writer, op, layer);
      tactics.push_back(writer.tactic());
    }
  }
  return tactics;
}

}  // namespace framejet
