#include <algorithm>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"

namespace framejet {
namespace {

/// True if `value` comes from a MatMul of two activations, with no other readers on the way.
/// Anywhere else, hoisting a Slice would only separate a layer from its epilogue.
bool comes_from_product(Rewriter& rewriter, ValueId value) {
  constexpr int kMaxDepth = 8;
  const Graph& graph = rewriter.graph();
  for (int depth = 0; depth < kMaxDepth; ++depth) {
    const auto node = rewriter.private_producer<op::MatMul, op::Softmax, op::Elementwise>(value);
    if (!node) {
      break;
    }
    if (holds_any<op::MatMul>(node->op)) {
      return graph.constant(node->inputs[1]) == nullptr;
    }
    value = *std::ranges::max_element(
        node->inputs, {}, [&](ValueId input) { return element_count(graph.shape(input)); });
  }
  return false;
}

std::optional<ValueId> slice_operands(Rewriter& rewriter, const Node& node) {
  const auto* slice = std::get_if<op::Slice>(&node.op);
  if (slice == nullptr || !comes_from_product(rewriter, node.inputs[0])) {
    return std::nullopt;
  }
  Node whole = *rewriter.producer<op::MatMul, op::Softmax, op::Elementwise>(node.inputs[0]);
  const auto* softmax = std::get_if<op::Softmax>(&whole.op);
  if (softmax != nullptr && softmax->axis == slice->axis) {
    return std::nullopt;
  }
  Builder builder = rewriter.builder(whole.name);
  const int from_end = builder.rank(node.inputs[0]) - slice->axis;
  for (int i = 0; i < std::ssize(whole.inputs); ++i) {
    ValueId& input = whole.inputs[i];
    op::Slice part = *slice;
    part.axis = builder.rank(input) - from_end;
    const bool is_depth = holds_any<op::MatMul>(whole.op) && from_end == i + 1;
    if (part.axis >= 0 && !is_depth && builder.shape(input)[part.axis] > 1) {
      input = builder.slice(input, part);
    }
  }
  return builder.add(whole.op, whole.inputs);
}

}  // namespace

void hoist_slices(Graph& graph) {
  while (Rewriter::apply(graph, slice_operands)) {
  }
}

}  // namespace framejet
