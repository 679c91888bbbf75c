// Quantisers put a Q/DQ pair in front of each layer. An engine wants it right behind the layer
// before, in whose epilogue it is free.

#include <algorithm>
#include <map>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"
#include "compiler/quant/scales.hpp"

namespace framejet {
namespace {

/// What one round through the graph knows. The values that it adds wait for the next.
struct KnownGrids {
  std::vector<float> steps;
  std::map<std::pair<ValueId, float>, ValueId> quantized;

  float step_of(ValueId value) const { return value < std::ssize(steps) ? steps[value] : 0; }
};

std::optional<ValueId> quantize_earlier(Rewriter& rewriter, const Node& node, KnownGrids& known) {
  Graph& graph = rewriter.graph();
  const std::optional<float> step = as_quantize(graph, node);
  if (!step) {
    return std::nullopt;
  }
  const ValueId input = node.inputs[0];
  if (known.step_of(input) == *step) {
    return input;
  }
  if (const auto twin = known.quantized.find({input, *step}); twin != known.quantized.end()) {
    return twin->second;
  }
  std::optional<Node> mover =
      rewriter.private_producer<op::Concat, op::Pool, op::Resize, op::Reshape, op::Transpose>(
          input);
  if (!mover || !preserves_scale(mover->op) ||
      std::ranges::any_of(mover->inputs, [&](ValueId part) { return graph.constant(part); })) {
    known.quantized[{input, *step}] = node.outputs[0];
    return std::nullopt;
  }
  for (ValueId& part : mover->inputs) {
    part = graph.add(node.name, quantize_op(*step), {part});
  }
  return graph.add(mover->name, mover->op, mover->inputs);
}

}  // namespace

void hoist_quantization(Graph& graph) {
  for (bool changed = true; changed;) {
    KnownGrids known{find_scales(graph)};
    changed = Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) {
      return quantize_earlier(rewriter, node, known);
    });
  }
}

void fuse_plugin_quantization(Graph& graph) {
  KnownGrids known{find_scales(graph)};
  Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    const std::optional<float> step = as_quantize(graph, node);
    const std::optional<Node> plugin = rewriter.private_producer<op::Custom>(node.inputs[0]);
    if (!step || !plugin || plugin->outputs.size() != 1) {
      return std::nullopt;
    }
    std::vector<float> input_steps;
    for (const ValueId input : plugin->inputs) {
      input_steps.push_back(known.step_of(input));
      if (input_steps.back() == 0 && graph.constant(input) == nullptr &&
          is_float(graph.type(input).element)) {
        return std::nullopt;
      }
    }
    const CustomOperator& definition = *std::get<op::Custom>(plugin->op).definition;
    if (!definition.offers_int8()) {
      return std::nullopt;
    }
    const ValueId result =
        graph.add(plugin->name, op::Custom{definition.in_int8(input_steps, *step)}, plugin->inputs);
    known.steps.resize(graph.values.size());
    known.steps[result] = *step;
    return result;
  });
}

}  // namespace framejet
