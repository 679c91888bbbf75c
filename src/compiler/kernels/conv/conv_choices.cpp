#include "compiler/kernels/conv/conv_choices.hpp"

#include <algorithm>

#include "base/dispatch.hpp"
#include "compiler/kernels/conv/fused_steps.hpp"

namespace framejet {
namespace {

/// Flattens the pixels of a 1x1 convolution, or of a step that is fused with one, into one long row
/// if every operand allows it. That saves the kernel a division for each pixel.
std::optional<Layer> with_pixels_in_a_row(const Layer& layer) {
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
  const auto* conv = std::get_if<op::Conv>(&layer.op);
  const auto operands = flat.inputs.begin() + (conv != nullptr ? 3 : 1);
  const bool flattens = (conv == nullptr || conv->window == op::Window{}) &&
                        flatten(flat.inputs[0]) && flatten(flat.outputs[0]) &&
                        std::all_of(operands, flat.inputs.end(), flatten);
  return flattens ? std::optional(flat) : std::nullopt;
}

/// Flattens both layers of a pair, or else neither.
std::pair<Layer, Layer> with_pixels_in_rows(const Layer& first, const Layer& second) {
  const std::optional<Layer> flat_first = with_pixels_in_a_row(first);
  const std::optional<Layer> flat_second = with_pixels_in_a_row(second);
  return flat_first && flat_second ? std::pair(*flat_first, *flat_second)
                                   : std::pair(first, second);
}

/// Thin groups are merged until they fill whole vectors, and if possible until a group's pixel is
/// long enough to load quickly: a sector of memory, or two for the TMA.
int merged_groups(int groups, int inputs, int outputs, const ConvProblem& problem,
                  const cuda::GpuInfo& gpu) {
  constexpr int kMaxMergedChannels = 128;
  const auto most_with = [&](int multiple, int least) {
    int merged = groups;
    while (merged > 1 && (groups % merged != 0 || inputs / merged % multiple != 0 ||
                          inputs / merged < least || outputs / merged % 8 != 0)) {
      --merged;
    }
    return merged;
  };
  const bool has_tma = gpu.traits().has_wgmma && problem.precision != Precision::kFp32;
  const int quick = most_with(2 * problem.per_vector(), has_tma ? 32 : 0);
  return inputs / quick <= kMaxMergedChannels ? quick : most_with(problem.per_vector(), 0);
}

/// True if only one instruction reads the expression's two inputs, and that adds them.
bool starts_with_sum(const Expression& expression) {
  std::vector<int> read;
  for (const Instruction& instruction : expression) {
    const auto operands =
        std::span(instruction.operands).first(operand_count(instruction.function));
    const auto is_input = [&](int i) { return expression[i].function == Function::kInput; };
    if (std::ranges::none_of(operands, is_input)) {
      continue;
    }
    if (instruction.function != Function::kAdd || !std::ranges::all_of(operands, is_input)) {
      return false;
    }
    for (const int operand : operands) {
      read.push_back(expression[operand].operands[0]);
    }
  }
  return read.size() == 2 && read[0] != read[1];
}

ConvLayer describe(const Layer& layer, const cuda::GpuInfo& gpu) {
  const auto& op = std::get<op::Conv>(layer.op);
  const Shape& output = layer.outputs[0].layout.shape;
  ConvProblem problem{op.window, offered_precision(layer.precision, gpu),
                      static_cast<int>(output[0]), static_cast<int>(output[2]),
                      static_cast<int>(output[3])};
  const auto inputs = static_cast<int>(layer.inputs[0].layout.shape[1]);
  const auto outputs = static_cast<int>(output[1]);
  problem.groups = merged_groups(op.groups, inputs, outputs, problem, gpu);
  problem.input_channels = inputs / problem.groups;
  problem.output_channels = outputs / problem.groups;
  problem.output_bytes = static_cast<int>(size_bytes(layer.outputs[0].layout.element));
  problem.is_split = splits_float32(problem.precision, problem.taps() * inputs, gpu);
  problem.has_gelu = std::ranges::count(op.epilogue, Function::kGelu, &Instruction::function) > 0;
  if (const auto operands = layer.conv_operands(); operands.size() == 1) {
    const Layout& residual = operands[0].layout;
    const int axis = static_cast<int>(residual.shape.size()) - 3;
    if (!operands[0].constant && axis >= 0 && loaded_type(residual) == DataType::kFloat32) {
      problem.residual_run = std::gcd(vector_width(operands[0], axis), problem.output_channels);
      problem.residual_bytes = static_cast<int>(size_bytes(residual.element));
      problem.adds_residual_first =
          layer.precision != Precision::kInt8 && starts_with_sum(op.epilogue);
    }
  }
  return {layer, problem};
}

/// Scales the estimated time of `tiling` once `chosen` is shortlisted. The cost models make the
/// same errors for similar tilings, so the shortlist should be diverse.
double similarity_penalty(const AnyTiling& tiling, const AnyTiling& chosen) {
  const auto between = Overloaded{
      [](const ConvTiling& a, const ConvTiling& b) {
        const bool is_alike = a.kernel == b.kernel && a.tiles_m == b.tiles_m &&
                              a.tiles_n == b.tiles_n && a.warps_k == b.warps_k;
        return is_alike ? 1.05 : 1;
      },
      [](const HopperTiling& a, const HopperTiling& b) {
        const bool is_alike = a.has_halo == b.has_halo && a.channels == b.channels &&
                              a.tile_pixels() == b.tile_pixels() && a.splits == b.splits;
        const bool has_same_shape = a.consumers == b.consumers && a.warpgroups == b.warpgroups &&
                                    a.resident_blocks == b.resident_blocks;
        return (is_alike ? 1.06 : 1) * (has_same_shape ? 1.05 : 1);
      },
      [](const auto&, const auto&) { return 0.95; }};
  return std::visit(between, tiling, chosen);
}

}  // namespace

ConvChoices::ConvChoices(const Layer& layer, cuda::GpuInfo gpu)
    : gpu_(std::move(gpu)), first_(describe(with_pixels_in_a_row(layer).value_or(layer), gpu_)) {
  list_tilings();
}

ConvChoices::ConvChoices(const LayerPair& pair, cuda::GpuInfo gpu)
    : gpu_(std::move(gpu)), has_other_readers_(pair.has_other_readers) {
  const bool fuses = holds_any<op::Elementwise>(pair.first.op)  ? take_prologue(pair)
                     : holds_any<op::Pool>(pair.second.op)      ? take_pool(pair)
                     : holds_any<op::Normalize>(pair.second.op) ? take_norm(pair)
                                                                : take_second_conv(pair);
  if (fuses && fits_arguments(pair) && first_.problem.groups == 1) {
    list_tilings();
  }
}

bool ConvChoices::take_prologue(const LayerPair& pair) {
  const std::optional<Layer> viewed = as_prologue(pair);
  if (!viewed) {
    return false;
  }
  auto [prologue, conv] = with_pixels_in_rows(*viewed, pair.second);
  conv.inputs[0] = prologue.inputs[0];
  prologue_ = prologue;
  first_ = describe(conv, gpu_);
  first_.problem.has_prologue = true;
  return true;
}

bool ConvChoices::take_pool(const LayerPair& pair) {
  if (!can_fuse_pool(pair, gpu_)) {
    return false;
  }
  const Shape& pooled = pair.second.outputs[0].layout.shape;
  pool_ = pair.second;
  first_ = describe(pair.first, gpu_);
  first_.problem.pool = {std::get<op::Pool>(pair.second.op).window,
                         {static_cast<int>(pooled[2]), static_cast<int>(pooled[3])}};
  return true;
}

bool ConvChoices::take_norm(const LayerPair& pair) {
  const std::optional<Layer> viewed = as_fused_norm(pair);
  if (!viewed) {
    return false;
  }
  const auto [conv, norm] = with_pixels_in_rows(pair.first, *viewed);
  norm_ = norm;
  first_ = describe(conv, gpu_);
  first_.problem.has_norm = true;
  return true;
}

bool ConvChoices::take_second_conv(const LayerPair& pair) {
  if (!holds_any<op::Conv>(pair.second.op)) {
    return false;
  }
  const auto [first, second] = with_pixels_in_rows(pair.first, pair.second);
  first_ = describe(first, gpu_);
  second_ = describe(second, gpu_);
  first_.problem.second_channels = second_->problem.output_channels;
  return true;
}

void ConvChoices::list_tilings() {
  const ConvProblem& problem = first_.problem;
  // On mma.sync, only a thin float16 layer can follow, such as the last one of a dense head.
  if (!second_ || (problem.second_channels <= 16 && problem.precision == Precision::kFp16 &&
                   second_->problem.precision == Precision::kFp16)) {
    std::ranges::copy(conv_tilings(problem, gpu_), std::back_inserter(tilings_));
  }
  if (!pool_) {
    std::ranges::copy(
        hopper_tilings(problem, first_.layer.inputs[0].layout, gpu_, second_problem()),
        std::back_inserter(tilings_));
  }
}

double ConvChoices::estimate(const AnyTiling& tiling, int batch) const {
  return std::visit(
      [&](const auto& either) { return estimate_clocks(first_.problem, either, gpu_, batch); },
      tiling);
}

std::vector<AnyTiling> ConvChoices::rank(int batch, int count) const {
  std::vector<std::pair<double, const AnyTiling*>> rest;
  rest.reserve(tilings_.size());
  for (const AnyTiling& tiling : tilings_) {
    rest.emplace_back(estimate(tiling, batch), &tiling);
  }
  std::vector<AnyTiling> ranked;
  while (!rest.empty() && std::ssize(ranked) < count) {
    const auto best =
        std::ranges::min_element(rest, {}, [](const auto& entry) { return entry.first; });
    ranked.push_back(*best->second);
    rest.erase(best);
    for (auto& [clocks, tiling] : rest) {
      clocks *= similarity_penalty(*tiling, ranked.back());
    }
  }
  return ranked;
}

Tactic ConvChoices::tactic(const AnyTiling& tiling) const {
  return std::visit([&](const auto& either) { return write(either); }, tiling);
}

std::vector<Tactic> ConvChoices::best(int batch, int count) const {
  std::vector<Tactic> tactics;
  for (const AnyTiling& tiling : rank(batch, count)) {
    tactics.emplace_back(tactic(tiling)).estimated_clocks = estimate(tiling, batch);
  }
  return tactics;
}

}  // namespace framejet
