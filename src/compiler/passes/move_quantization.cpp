// Quantisation tools put a Q/DQ pair before each layer. These passes move it to just after the
// previous layer, where it fuses into the epilogue for free.

#include <algorithm>
#include <map>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"
#include "compiler/quant/scales.hpp"

namespace framejet {
namespace {

/// The quantised form of each value, by its scale.
using Quantized = std::map<std::pair<ValueId, float>, ValueId>;

std::optional<ValueId> quantize_earlier(Rewriter& rewriter, const Node& node,
                                        const KnownScales& known, Quantized& quantized) {
  Graph& graph = rewriter.graph();
  const std::optional<float> scale = as_quantize(graph, node);
  if (!scale) {
    return std::nullopt;
  }
  const ValueId input = node.inputs[0];
  if (known.of(input) == *scale) {
    return input;
  }
  if (const auto twin = quantized.find({input, *scale}); twin != quantized.end()) {
    return twin->second;
  }
  std::optional<Node> mover =
      rewriter.private_producer<op::Concat, op::Pool, op::Resize, op::Reshape, op::Transpose>(
          input);
  if (!mover || !preserves_scale(mover->op) ||
      std::ranges::any_of(mover->inputs, [&](ValueId part) { return graph.constant(part); })) {
    quantized[{input, *scale}] = node.outputs[0];
    return std::nullopt;
  }
  for (ValueId& part : mover->inputs) {
    part = graph.add(node.name, quantize_op(*scale), {part});
  }
  return graph.add(mover->name, mover->op, mover->inputs);
}

}  // namespace

void hoist_quantization(Graph& graph) {
  for (bool changed = true; changed;) {
    const KnownScales known(graph);
    Quantized quantized;
    changed = Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) {
      return quantize_earlier(rewriter, node, known, quantized);
    });
  }
}

void fuse_plugin_quantization(Graph& graph) {
  KnownScales known(graph);
  Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    const std::optional<float> scale = as_quantize(graph, node);
    const std::optional<Node> plugin = rewriter.private_producer<op::Custom>(node.inputs[0]);
    if (!scale || !plugin || plugin->outputs.size() != 1) {
      return std::nullopt;
    }
    std::vector<float> input_scales;
    for (const ValueId input : plugin->inputs) {
      input_scales.push_back(known.of(input));
      if (input_scales.back() == 0 && graph.constant(input) == nullptr &&
          is_float(graph.type(input).element)) {
        return std::nullopt;
      }
    }
    const CustomOperator& definition = *std::get<op::Custom>(plugin->op).definition;
    if (!definition.offers_int8()) {
      return std::nullopt;
    }
    const ValueId result = graph.add(
        plugin->name, op::Custom{definition.in_int8(input_scales, *scale)}, plugin->inputs);
    known.set(result, *scale);
    return result;
  });
}

}  // namespace framejet
