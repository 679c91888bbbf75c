#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/dispatch.hpp"
#include "kernels/families.hpp"
#include "kernels/hopper_tiling.hpp"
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
  problem.output_bytes = static_cast<int>(size_bytes(layer.outputs[0].layout.element));
  problem.is_split = splits_float32(problem.precision, problem.taps() * inputs, gpu);
  return problem;
}

/// What all three kernels take.
void write_problem(TacticWriter& writer, const op::Conv& op, const Layer& layer,
                   const ConvProblem& problem, int block_channels) {
  writer.math(problem.precision, problem.is_split);
  writer.window(problem.window, layer.inputs[0].layout.shape);
  writer.integer("kImages", problem.images);
  writer.integer("kOutputHeight", problem.output_height);
  writer.integer("kOutputWidth", problem.output_width);
  writer.integer("kInputChannels", problem.input_channels);
  writer.integer("kOutputChannels", problem.output_channels);
  writer.integer("kBlockChannels", block_channels);

  writer.tensor("Input", layer.inputs[0]);  // First, for Tactic::walk.
  writer.tensor("Output", layer.outputs[0]);
  const std::int64_t padded = problem.groups * round_up(problem.output_channels, block_channels);
  writer.tensor("Bias", padded_bias(layer.inputs[2], problem, block_channels),
                {DataType::kFloat32, {padded}, {1}});
  write_epilogue(writer, op, layer);
  writer.tactic().can_run_backwards = true;
}

Tactic make_tactic(const op::Conv& op, const Layer& layer, const ConvProblem& problem,
                   const ConvTiling& tiling, const cuda::GpuInfo& gpu) {
  const bool is_patch = tiling.kernel == ConvTiling::Kernel::kPatch;
  TacticWriter writer(is_patch ? "conv_patch" : "conv_gemm",
                      fmt::format("{}x{}x{} warps of {}x{}", tiling.warps_m, tiling.warps_n,
                                  tiling.warps_k, 16 * tiling.tiles_m, 16 * tiling.tiles_n),
                      32 * tiling.warps());
  write_problem(writer, op, layer, problem, tiling.block_channels());
  writer.integer("kWeightsSlot", writer.table(packed_weights(layer.inputs[1], problem, tiling)));
  writer.integer("kGroups", problem.groups);
  writer.integer("kTilesM", tiling.tiles_m);
  writer.integer("kTilesN", tiling.tiles_n);
  writer.integer("kWarpsM", tiling.warps_m);
  writer.integer("kWarpsN", tiling.warps_n);
  writer.integer("kWarpsK", tiling.warps_k);
  writer.integer("kAhead", tiling.ahead);
  writer.integer("kUnrolledTurns", tiling.unrolled_turns);
  writer.integer("kRun", problem.run(16 * tiling.tiles_n));
  writer.integer("kPixelVectors", tiling.pixel_vectors);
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

Tactic make_tactic(const op::Conv& op, const Layer& layer, const ConvProblem& problem,
                   const HopperTiling& tiling, const cuda::GpuInfo& gpu) {
  TacticWriter writer(
      "conv_hopper",
      fmt::format("{}x{}x{}x{} groups of {}x{}x{}{}", tiling.resident_blocks, tiling.teams,
                  tiling.groups, tiling.splits, 64 * tiling.tiles_m, tiling.channels,
                  tiling.row_bytes / problem.element_bytes(), tiling.has_halo ? " with halo" : ""),
      tiling.threads());
  write_problem(writer, op, layer, problem, tiling.channels);
  writer.integer("kWeightsSlot", writer.table(swizzled_weights(layer.inputs[1], problem, tiling)));
  writer.flag("kHasHalo", tiling.has_halo);
  writer.integer("kGridHeight", tiling.grid_height);
  writer.integer("kGridWidth", tiling.grid_width);
  writer.integer("kRowBytes", tiling.row_bytes);
  writer.integer("kRowChannels", tiling.row_bytes / problem.element_bytes());
  writer.integer("kRun", problem.run(tiling.channels));
  writer.integer("kTilesM", tiling.tiles_m);
  writer.integer("kGroups", tiling.groups);
  writer.integer("kTeams", tiling.teams);
  writer.integer("kSplits", tiling.splits);
  writer.integer("kSlabs", tiling.slabs);
  writer.integer("kSlabPixels", tiling.slab_pixels);
  writer.integer("kPixelStages", tiling.pixel_stages);
  writer.integer("kStageTaps", tiling.stage_taps);
  writer.integer("kWeightStages", tiling.weight_stages);
  writer.flag("kKeepsWeights", tiling.keeps_weights);
  writer.integer("kBarriersOffset", tiling.barriers_offset());
  writer.integer("kResidentBlocks", tiling.resident_blocks);
  // The epilogue wants as many registers again as there are sums, for a residual.
  const bool is_short = 2 * tiling.sums_per_thread() + 16 > tiling.even_registers() &&
                        tiling.consumer_registers() > tiling.even_registers();
  writer.integer("kConsumerRegisters", is_short ? tiling.consumer_registers() : 0);
  writer.integer("kProducerRegisters", HopperTiling::kProducerRegisters);

  Tactic& tactic = writer.tactic();
  tactic.walk = pixel_walk(problem, layer.inputs[0].layout, tiling);
  tactic.shared_bytes = tiling.shared_bytes();
  tactic.work_per_item = std::int64_t{problem.images} * tiling.grid_height * tiling.grid_width;
  tactic.work_per_block = tiling.tile_pixels();
  tactic.most_blocks = most_pixel_blocks(problem, tiling, gpu);
  tactic.repeats = std::int64_t{channel_blocks(problem, tiling)} * tiling.splits;
  tactic.cluster_blocks = tiling.splits;
  return tactic;
}

using AnyTiling = std::variant<ConvTiling, HopperTiling>;

/// By how much `tiling` is put back once `chosen` is on the list. The models err alike for tilings
/// that are alike, and a short list should hold different bets.
double setback(const AnyTiling& tiling, const AnyTiling& chosen) {
  const auto between =
      Overloaded{[](const ConvTiling& a, const ConvTiling& b) {
                   const bool is_alike = a.kernel == b.kernel && a.tiles_m == b.tiles_m &&
                                         a.tiles_n == b.tiles_n && a.warps_k == b.warps_k;
                   return is_alike ? 1.05 : 1;
                 },
                 [](const HopperTiling& a, const HopperTiling& b) {
                   const bool is_alike = a.has_halo == b.has_halo && a.channels == b.channels &&
                                         a.tile_pixels() == b.tile_pixels() && a.splits == b.splits;
                   const bool has_same_crew = a.teams == b.teams && a.groups == b.groups &&
                                              a.resident_blocks == b.resident_blocks;
                   return (is_alike ? 1.06 : 1) * (has_same_crew ? 1.05 : 1);
                 },
                 [](const auto&, const auto&) { return 0.95; }};
  return std::visit(between, tiling, chosen);
}

/// Best first.
std::vector<AnyTiling> rank_tilings(const ConvProblem& problem, const Layout& input,
                                    const TacticQuery& query) {
  std::vector<std::pair<double, AnyTiling>> rest;
  const auto offer = [&](const auto& tilings) {
    for (const auto& tiling : tilings) {
      rest.emplace_back(estimate_clocks(problem, tiling, query.gpu, query.batch), tiling);
    }
  };
  offer(conv_tilings(problem, query.gpu));
  offer(hopper_tilings(problem, input, query.gpu));

  std::vector<AnyTiling> ranked;
  while (!rest.empty() && std::ssize(ranked) < query.count) {
    const auto best =
        std::ranges::min_element(rest, {}, [](const auto& entry) { return entry.first; });
    ranked.push_back(best->second);
    rest.erase(best);
    for (auto& [clocks, tiling] : rest) {
      clocks *= setback(tiling, ranked.back());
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
  for (const AnyTiling& any : rank_tilings(problem, flat.inputs[0].layout, query)) {
    tactics.push_back(std::visit(
        [&](const auto& tiling) { return make_tactic(op, flat, problem, tiling, query.gpu); },
        any));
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
