#include "compiler/quant/scales.hpp"

#include <algorithm>
#include <cmath>

namespace framejet {
namespace {

/// The scale of a final kQuantize in `expression`, whose input i is the node's input i + `skipped`.
float closing_scale(const Graph& graph, const Node& node, const Expression& expression,
                    int skipped) {
  if (expression.empty() || expression.back().function != Function::kQuantize) {
    return 0;
  }
  const Instruction& operand = expression[expression.back().operands[1]];
  auto scale = static_cast<float>(operand.function == Function::kLiteral ? operand.literal : 0);
  if (operand.function == Function::kInput) {
    const Tensor* constant = graph.constant(node.inputs[operand.operands[0] + skipped]);
    scale = constant != nullptr && constant->size() == 1 ? constant->values<float>()[0] : 0;
  }
  return std::isnormal(scale) && scale > 0 ? scale : 0;
}

}  // namespace

op::Elementwise quantize_op(float scale) {
  return {{{.function = Function::kInput},
           {.function = Function::kLiteral, .literal = scale},
           {.function = Function::kQuantize, .operands = {0, 1}}}};
}

float result_scale(const Graph& graph, const Node& node) {
  return std::visit(
      Overloaded{
          [&](const op::Elementwise& op) { return closing_scale(graph, node, op.expression, 0); },
          [&](const op::Conv& op) { return closing_scale(graph, node, op.epilogue, 2); },
          [&](const op::Normalize& op) { return closing_scale(graph, node, op.epilogue, 0); },
          [](const op::Custom& op) { return op.definition->output_scale(); },
          [](const auto&) { return 0.0F; },
      },
      node.op);
}

std::optional<float> as_quantize(const Graph& graph, const Node& node) {
  const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
  const float scale = result_scale(graph, node);
  const bool is_sole = elementwise != nullptr && scale > 0 && elementwise->expression.size() == 3 &&
                       elementwise->expression[0] == Instruction{} &&
                       elementwise->expression[2].operands[0] == 0 &&
                       graph.shape(node.inputs[0]) == graph.shape(node.outputs[0]);
  return is_sole ? std::optional(scale) : std::nullopt;
}

bool preserves_scale(const Op& any) {
  return std::visit(
      Overloaded{
          [](const op::Pool& op) { return op.kind == op::Pool::Kind::kMax; },
          [](const op::Pad& op) { return op.fill == 0; },
          [](const op::Resize& op) {
            return std::ranges::all_of(op.axes, [](const auto& axis) { return axis.taps == 1; });
          },
          [&](const auto&) {
            return holds_any<op::Concat, op::Reshape, op::Transpose, op::Slice, op::Expand>(any);
          },
      },
      any);
}

std::vector<float> find_scales(const Graph& graph) {
  std::vector<float> scales(graph.values.size());
  for (const Node& node : graph.nodes) {
    const auto is_like_first = [&](ValueId x) { return scales[x] == scales[node.inputs[0]]; };
    scales[node.outputs[0]] =
        preserves_scale(node.op) && std::ranges::all_of(node.inputs, is_like_first)
            ? scales[node.inputs[0]]
            : result_scale(graph, node);
  }
  return scales;
}

bool is_quantized(const Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [&](const Node& node) { return result_scale(graph, node) > 0; });
}

}  // namespace framejet
