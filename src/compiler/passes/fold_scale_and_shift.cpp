#include <algorithm>
#include <cmath>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"

namespace framejet {
namespace {

/// True for a finite constant that is a scalar, or varies only along the C axis of NCHW.
bool is_per_channel(const Tensor* constant) {
  return constant != nullptr && constant->shape().size() <= 4 &&
         with_rank(constant->shape(), 4)[1] == constant->size() &&
         std::ranges::all_of(constant->values<float>(), [](float x) { return std::isfinite(x); });
}

std::optional<ValueId> fold_into_conv(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  const std::optional<Function> function = sole_function(node);
  constexpr Function kFolded[] = {Function::kAdd, Function::kSub, Function::kMul, Function::kDiv};
  if (!function || std::ranges::count(kFolded, *function) == 0) {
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

  // Applies the node's operation to the weights or bias, whose first axis is the channel.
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
