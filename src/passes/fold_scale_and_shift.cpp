#include <algorithm>
#include <cmath>

#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace framejet {
namespace {

/// The function of an expression that is just `function(input 0, input 1)`.
std::optional<Function> binary_function(const Node& node) {
  const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
  if (elementwise == nullptr || node.inputs.size() != 2) {
    return std::nullopt;
  }
  constexpr DataType kFloats[] = {DataType::kFloat32, DataType::kFloat32};
  for (const Function function : {Function::kAdd, Function::kSub, Function::kMul, Function::kDiv}) {
    if (elementwise->expression == make_expression(function, kFloats, DataType::kFloat32)) {
      return function;
    }
  }
  return std::nullopt;
}

/// True for a finite constant that varies along the channels of NCHW at most.
bool is_per_channel(const Tensor* constant) {
  return constant != nullptr && constant->shape().size() <= 4 &&
         with_rank(constant->shape(), 4)[1] == constant->size() &&
         std::ranges::all_of(constant->values<float>(), [](float x) { return std::isfinite(x); });
}

std::optional<ValueId> fold_into_conv(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  const std::optional<Function> function = binary_function(node);
  if (!function) {
    return std::nullopt;
  }
  const bool commutes = function == Function::kAdd || function == Function::kMul;
  const int side = commutes && graph.constant(node.inputs[0]) != nullptr ? 1 : 0;
  const ValueId factor = node.inputs[1 - side];
  std::optional<Node> conv = rewriter.private_producer<op::Conv>(node.inputs[side]);
  if (!conv || !std::get<op::Conv>(conv->op).epilogue.empty() ||
      !is_per_channel(graph.constant(factor)) ||
      graph.shape(conv->outputs[0]) != graph.shape(node.outputs[0])) {
    return std::nullopt;
  }
  const Tensor factors = *graph.constant(factor);
  if (function == Function::kDiv && std::ranges::count(factors.values<float>(), 0.0F) > 0) {
    return std::nullopt;
  }

  // The node's own arithmetic is applied to the constants, whose first axis is the channel.
  const auto apply_to = [&](ValueId& constant) {
    Shape shape(graph.shape(constant).size(), 1);
    shape[0] = factors.size();
    const ValueId per_channel = graph.add_constant(factors.reshaped(shape));
    constant = graph.add(node.name, node.op, {constant, per_channel});
  };
  if (function == Function::kMul || function == Function::kDiv) {
    apply_to(conv->inputs[1]);
  }
  apply_to(conv->inputs[2]);
  return graph.add(conv->name, conv->op, conv->inputs);
}

}  // namespace

void fold_scale_and_shift(Graph& graph) { Rewriter::apply(graph, fold_into_conv); }

}  // namespace framejet
