#include "compiler/quant/scales.hpp"

#include <algorithm>
#include <cmath>

#include "base/dispatch.hpp"

namespace framejet {
namespace {

/// The step that `expression` ends on. Its input i is the node's input i + `skipped`.
float closing_step(const Graph& graph, const Node& node, const Expression& expression,
                   int skipped) {
  if (expression.empty() || expression.back().function != Function::kQuantize) {
    return 0;
  }
  const Instruction& operand = expression[expression.back().operands[1]];
  auto step = static_cast<float>(operand.function == Function::kLiteral ? operand.literal : 0);
  if (operand.function == Function::kInput) {
    const Tensor* constant = graph.constant(node.inputs[operand.operands[0] + skipped]);
    step = constant != nullptr && constant->size() == 1 ? constant->values<float>()[0] : 0;
  }
  return std::isnormal(step) && step > 0 ? step : 0;
}

}  // namespace

op::Elementwise quantize_op(float step) {
  return {{{.function = Function::kInput},
           {.function = Function::kLiteral, .literal = step},
           {.function = Function::kQuantize, .operands = {0, 1}}}};
}

float result_scale(const Graph& graph, const Node& node) {
  return std::visit(
      Overloaded{
          [&](const op::Elementwise& op) { return closing_step(graph, node, op.expression, 0); },
          [&](const op::Conv& op) { return closing_step(graph, node, op.epilogue, 2); },
          [&](const op::Normalize& op) { return closing_step(graph, node, op.epilogue, 0); },
          [](const op::Custom& op) { return op.definition->output_step(); },
          [](const auto&) { return 0.0F; },
      },
      node.op);
}

std::optional<float> as_quantize(const Graph& graph, const Node& node) {
  const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
  const float step = result_scale(graph, node);
  const bool is_sole = elementwise != nullptr && step > 0 && elementwise->expression.size() == 3 &&
                       elementwise->expression[0] == Instruction{} &&
                       elementwise->expression[2].operands[0] == 0 &&
                       graph.shape(node.inputs[0]) == graph.shape(node.outputs[0]);
  return is_sole ? std::optional(step) : std::nullopt;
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
  std::vector<float> grids(graph.values.size());
  for (const Node& node : graph.nodes) {
    const auto is_like_first = [&](ValueId x) { return grids[x] == grids[node.inputs[0]]; };
    grids[node.outputs[0]] =
        preserves_scale(node.op) && std::ranges::all_of(node.inputs, is_like_first)
            ? grids[node.inputs[0]]
            : result_scale(graph, node);
  }
  return grids;
}

bool is_quantized(const Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [&](const Node& node) { return result_scale(graph, node) > 0; });
}

}  // namespace framejet
