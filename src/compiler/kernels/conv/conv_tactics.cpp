// Generates the `struct Config` of a convolution for one tiling.

#include <fmt/core.h>

#include "compiler/kernels/codegen/writer.hpp"
#include "compiler/kernels/conv/conv_choices.hpp"
#include "compiler/kernels/conv/fused_steps.hpp"

namespace framejet {
namespace {

void write_sums(TacticWriter& writer, const ConvLayer& conv, int block_channels, int warp_channels,
                bool fetches_residual, bool starts_from_residual = false) {
  const auto& [layer, problem] = conv;
  writer.math(problem.precision, problem.is_split);
  writer.integer("kOutputChannels", problem.output_channels);
  writer.integer("kBlockChannels", block_channels);
  writer.integer("kRun", problem.run(warp_channels));
  writer.flag("kFetchesResidual", fetches_residual);
  writer.flag("kStartsFromResidual", starts_from_residual);
  writer.tensor("Output", layer.outputs[0]);
  const std::int64_t padded = problem.groups * round_up(problem.output_channels, block_channels);
  writer.tensor("Bias", padded_bias(layer, problem, block_channels),
                {DataType::kFloat32, {2, padded}, {padded, 1}});
  writer.epilogue(std::get<op::Conv>(layer.op).epilogue, layer.conv_operands(), layer.outputs[0]);
}

/// Writes the input and its geometry. Call it first: Tactic::descriptors expects the input in slot
/// 0.
void write_input(TacticWriter& writer, const ConvLayer& conv) {
  const auto& [layer, problem] = conv;
  writer.tensor("Input", layer.inputs[0]);
  writer.window(problem.window, layer.inputs[0].layout.shape);
  writer.integer("kImages", problem.images);
  writer.integer("kOutputHeight", problem.output_height);
  writer.integer("kOutputWidth", problem.output_width);
  writer.integer("kInputChannels", problem.input_channels);
  writer.integer("kGroups", problem.groups);
  writer.tactic().can_run_backwards = true;
}

void write_second(TacticWriter& writer, const ConvLayer& conv, const SecondTiling& tiling,
                  int first_run, bool stores_input) {
  writer.begin_struct("Second");
  write_sums(writer, conv, tiling.channels, tiling.channels, tiling.fetches_residual);
  writer.integer("kWeightsSlot", writer.table(second_weights(conv.layer.inputs[1], conv.problem,
                                                             tiling, first_run)));
  writer.integer("kWeightBytes", tiling.weight_bytes());
  writer.integer("kRowBytes", tiling.row_bytes());
  writer.flag("kStoresInput", stores_input);
  writer.end_struct();
}

void write_thin_second(TacticWriter& writer, const ConvLayer& conv, int depth, int first_run,
                       bool stores_input) {
  const auto channels = static_cast<int>(round_up(conv.problem.output_channels, 16));
  writer.tactic().variant += fmt::format(", then {}", channels);
  writer.begin_struct("Second");
  write_sums(writer, conv, channels, channels, false);
  writer.integer("kWeightsSlot", writer.table(packed_second_weights(
                                     conv.layer.inputs[1], conv.problem, depth, first_run)));
  writer.flag("kStoresInput", stores_input);
  writer.end_struct();
}

void write_patch_grid(TacticWriter& writer, const ConvProblem& problem, const ConvTiling& tiling) {
  const PatchGrid down = patch_grid(problem, tiling, 0);
  const PatchGrid across = patch_grid(problem, tiling, 1);
  writer.integer("kTilesDown", down.count);
  writer.integer("kTilesAcross", across.count);
  writer.integer("kFirstY", down.first);
  writer.integer("kFirstX", across.first);
  writer.integer("kTileStepY", down.step);
  writer.integer("kTileStepX", across.step);
}

void write_pool(TacticWriter& writer, const Layer& pool, const ConvProblem& problem,
                const ConvTiling& tiling) {
  const LayerTensor& output = pool.outputs[0];
  writer.tactic().variant += ", then a pool";
  writer.begin_struct("Pool");
  writer.window(std::get<op::Pool>(pool.op).window, pool.inputs[0].layout.shape);
  writer.integer("kTileHeight", patch_grid(problem, tiling, 0).pooled);
  writer.integer("kTileWidth", patch_grid(problem, tiling, 1).pooled);
  writer.integer("kOutputHeight", output.layout.shape[2]);
  writer.integer("kOutputWidth", output.layout.shape[3]);
  writer.tensor("Output", output);
  writer.end_struct();
}

}  // namespace

void ConvChoices::write_fused_steps(TacticWriter& writer, int padded_inputs) const {
  writer.flag("kHasNorm", norm_.has_value());
  if (norm_) {
    write_fused_norm(writer, *norm_, has_other_readers_);
  }
  writer.flag("kHasPrologue", prologue_.has_value());
  if (prologue_) {
    writer.tactic().variant += ", after a prologue";
    writer.begin_struct("Prologue");
    writer.flag("kIsPadded", padded_inputs > first_.problem.input_channels);
    writer.tensor("Output", prologue_->outputs[0]);
    writer.epilogue(std::get<op::Elementwise>(prologue_->op).expression,
                    std::span(prologue_->inputs).subspan(1), prologue_->outputs[0]);
    writer.end_struct();
  }
}

Tactic ConvChoices::write(const ConvTiling& tiling) const {
  const auto& [layer, problem] = first_;
  const bool is_patch = tiling.kernel == ConvTiling::Kernel::kPatch;
  TacticWriter writer(is_patch ? "conv_patch" : "conv_gemm",
                      fmt::format("{}x{}x{} warps of {}x{}", tiling.warps_m, tiling.warps_n,
                                  tiling.warps_k, 16 * tiling.tiles_m, 16 * tiling.tiles_n),
                      32 * tiling.warps());
  write_input(writer, first_);
  write_sums(writer, first_, tiling.block_channels(), 16 * tiling.tiles_n, tiling.fetches_residual);
  writer.integer("kWeightsSlot", writer.table(packed_weights(layer.inputs[1], problem, tiling)));
  write_fused_steps(writer, 16 * tiling.iters * tiling.warps_k);
  writer.integer("kTilesM", tiling.tiles_m);
  writer.integer("kTilesN", tiling.tiles_n);
  writer.integer("kWarpsM", tiling.warps_m);
  writer.integer("kWarpsN", tiling.warps_n);
  writer.integer("kWarpsK", tiling.warps_k);
  writer.integer("kAhead", tiling.ahead);
  writer.integer("kUnrolledIters", tiling.unrolled_iters);
  writer.integer("kPixelVectors", tiling.pixel_vectors);
  writer.integer("kResidentBlocks", resident_blocks(tiling, gpu_));

  writer.flag("kIsPair", second_.has_value());
  if (second_) {
    write_thin_second(writer, *second_, tiling.block_channels(),
                      problem.run(tiling.block_channels()), has_other_readers_);
  }

  Tactic& tactic = writer.tactic();
  tactic.shared_bytes = tiling.shared_bytes();
  tactic.repeats = channel_blocks(problem, tiling);
  if (is_patch) {
    writer.integer("kTileHeight", tiling.tile_height);
    writer.integer("kTileWidth", tiling.tile_width);
    write_patch_grid(writer, problem, tiling);
    writer.flag("kHasPool", pool_.has_value());
    if (pool_) {
      write_pool(writer, *pool_, problem, tiling);
    }
    writer.integer("kPixelPitch", tiling.pixel_pitch);
    writer.integer("kRowPitch", tiling.row_pitch);
    tactic.work_per_item = problem.images * patches_per_image(problem, tiling);
  } else {
    const op::Window none;
    writer.integer("kStageIters", tiling.stage_iters);
    writer.integer("kStages", tiling.stages);
    writer.flag("kIsPadded", problem.window.pad_before != none.pad_before ||
                                 problem.window.pad_after != none.pad_after);
    tactic.work_per_item =
        std::int64_t{problem.images} * problem.output_height * problem.output_width;
    tactic.work_per_block = tiling.block_pixels();
  }
  return tactic;
}

Tactic ConvChoices::write(const HopperTiling& tiling) const {
  const auto& [layer, problem] = first_;
  TacticWriter writer(
      "conv_hopper",
      fmt::format(
          "{}x{}x{}x{} groups of {}x{}x{}{}{}{}", tiling.resident_blocks, tiling.consumers,
          tiling.warpgroups, tiling.splits, 64 * tiling.tiles_m, tiling.channels,
          tiling.row_bytes / problem.element_bytes(), tiling.has_halo ? " with halo" : "",
          tiling.twins > 1 ? " in twins" : "",
          second_ ? fmt::format(", then {}x{}", tiling.second.passes, tiling.second.channels) : ""),
      tiling.threads());
  write_input(writer, first_);
  write_sums(writer, first_, tiling.channels, tiling.channels, tiling.fetches_residual,
             tiling.starts_from_residual);
  writer.integer("kWeightsSlot", writer.table(swizzled_weights(layer.inputs[1], problem, tiling)));
  writer.flag("kHasHalo", tiling.has_halo);
  writer.integer("kGridHeight", tiling.grid_height);
  writer.integer("kGridWidth", tiling.grid_width);
  writer.integer("kRowBytes", tiling.row_bytes);
  writer.integer("kRowChannels", tiling.row_bytes / problem.element_bytes());
  writer.integer("kTilesM", tiling.tiles_m);
  writer.integer("kWarpgroups", tiling.warpgroups);
  writer.integer("kConsumers", tiling.consumers);
  writer.integer("kSplits", tiling.splits);
  const std::int64_t persistent = persistent_blocks(problem, tiling, gpu_.multiprocessors);
  const bool roams = persistent % channel_blocks(problem, tiling) != 0;
  writer.flag("kRoams", roams);
  writer.integer("kTwins", tiling.twins);
  writer.integer("kSlices", tiling.slices);
  writer.flag("kWarmsResidual",
              tiling.starts_from_residual || (tiling.slices > 1 && problem.residual_run > 0));
  writer.integer("kATiles", tiling.a_tiles);
  writer.integer("kATilePixels", tiling.a_tile_pixels);
  writer.integer("kPixelStages", tiling.pixel_stages);
  writer.integer("kStageTaps", tiling.stage_taps);
  writer.integer("kWeightStages", tiling.weight_stages);
  writer.flag("kKeepsWeights", tiling.keeps_weights);
  writer.integer("kBarriersOffset", tiling.barriers_offset());
  writer.integer("kResidentBlocks", tiling.resident_blocks);
  writer.integer("kConsumerRegisters", tiling.moves_registers() ? tiling.registers().consumer : 0);
  writer.integer("kProducerRegisters", WarpgroupRegisters::kProducer);
  writer.integer("kMomentsOffset", tiling.barriers_offset() - tiling.moments_bytes());
  write_fused_steps(writer, tiling.a_tiles * tiling.splits * tiling.row_bytes / 2);
  writer.flag("kIsPair", second_.has_value());
  if (second_) {
    write_second(writer, *second_, tiling.second, problem.run(tiling.channels), has_other_readers_);
  }

  Tactic& tactic = writer.tactic();
  tactic.descriptors = {im2col_descriptor(problem, layer.inputs[0].layout, tiling)};
  tactic.shared_bytes = tiling.shared_bytes();
  tactic.work_per_item = std::int64_t{problem.images} * tiling.grid_height * tiling.grid_width;
  tactic.work_per_block = std::int64_t{tiling.twins} * tiling.tile_pixels();
  if (roams) {
    tactic.max_grid = persistent * tiling.twins;
  } else if (tiling.splits == 1) {
    tactic.max_blocks = persistent / channel_blocks(problem, tiling);
  }
  tactic.repeats = std::int64_t{channel_blocks(problem, tiling)} * tiling.splits * tiling.twins;
  tactic.cluster_blocks = tiling.cluster_blocks();
  return tactic;
}

}  // namespace framejet
