#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "compiler/kernels/codegen/writer.hpp"
#include "compiler/kernels/families.hpp"

namespace framejet {
namespace {

/// Packs a constant [C, ...] into `layout`: channels innermost, and padded to whole vectors.
Table channels_innermost(const LayerTensor& operand, const Layout& layout) {
  return {fmt::format("{} as depthwise {}", operand.value, to_string(layout.element)),
          [tensor = *operand.constant, layout] {
            Tensor table({layout.element, {layout.shape[2], layout.shape[3], layout.strides[3]}});
            scatter(tensor.reshaped(layout.shape), layout, table.bytes().data());
            return table;
          }};
}

}  // namespace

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
  const Layout weights{input.layout.scale > 0 ? DataType::kFloat32 : input.layout.element,
                       {1, op.groups, op.window.size[0], op.window.size[1]},
                       {0, 1, op.window.size[1] * padded, padded}};
  const Layout bias{DataType::kFloat32, {1, op.groups, 1, 1}, {0, 1, padded, padded}};

  // Long runs of pixels load less, but leave a small tensor with too few threads.
  const bool is_large = query.batch * element_count(output) >= query.gpu.multiprocessors * 32768;
  const int widest = std::min(vector_width(input, 1), 8);
  std::vector<Tactic> tactics;
  for (const int run : is_large ? std::array{4, 2, 1} : std::array{1, 2, 4}) {
    for (const int width : std::set<int, std::greater<>>{widest, std::min(widest, 4)}) {
      TacticWriter writer("conv_depthwise", fmt::format("{} pixels of {}", run, width), kThreads);
      const Shape runs{output[0], output[1], output[2], divide_up(output[3], run)};
      writer.thread_map("ThreadCoord", {runs, {0, 2, 3, 1}, 1, width}, kThreads);
      writer.window(op.window, input.layout.shape);
      writer.integer("kRun", run);
      writer.integer("kOutputWidth", output[3]);
      writer.tensor("Input", input);
      writer.tensor("Output", layer.outputs[0]);
      writer.tensor("Weights", channels_innermost(layer.inputs[1], weights), weights);
      writer.tensor("Bias", channels_innermost(layer.inputs[2], bias), bias);
      writer.epilogue(op.epilogue, layer.conv_operands(), layer.outputs[0]);
      tactics.push_back(writer.tactic());
    }
  }
  return tactics;
}

}  // namespace framejet
