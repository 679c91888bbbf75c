#include <algorithm>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"

namespace framejet {
namespace {

bool changes_nothing(const Graph& graph, const Node& node) {
  if (graph.type(node.inputs[0]) != graph.type(node.outputs[0])) {
    return false;
  }
  const auto only_copies = [](const Instruction& instruction) {
    return instruction.function == Function::kInput || instruction.function == Function::kCast;
  };
  return std::visit(Overloaded{
                        [](const op::Transpose& op) { return std::ranges::is_sorted(op.order); },
                        [](const op::Slice& op) { return op.step == 1; },
                        [&](const op::Elementwise& op) {
                          return node.inputs.size() == 1 && op.expression.size() <= 2 &&
                                 std::ranges::all_of(op.expression, only_copies);
                        },
                        [](const op::Resize& op) { return op.axes.empty(); },
                        [&](const auto&) {
                          return holds_any<op::Reshape, op::Expand, op::Pad, op::Concat>(node.op);
                        },
                    },
                    node.op);
}

std::optional<ValueId> merge_transposes(Rewriter& rewriter, const Node& node) {
  const std::optional<Node> first = rewriter.producer<op::Transpose>(node.inputs[0]);
  if (!first) {
    return std::nullopt;
  }
  op::Transpose both = std::get<op::Transpose>(node.op);
  for (int& axis : both.order) {
    axis = std::get<op::Transpose>(first->op).order[axis];
  }
  return rewriter.graph().add(node.name, both, first->inputs);
}

/// Merges two slices of one tensor, if `right` starts where `left` ends along `axis`.
std::optional<ValueId> join_slices(Rewriter& rewriter, ValueId left, ValueId right, int axis) {
  const std::optional<Node> first = rewriter.producer<op::Slice>(left);
  const std::optional<Node> second = rewriter.producer<op::Slice>(right);
  if (!first || !second || first->inputs != second->inputs) {
    return std::nullopt;
  }
  const auto& a = std::get<op::Slice>(first->op);
  const auto& b = std::get<op::Slice>(second->op);
  if (a.axis != axis || b.axis != axis || a.step != 1 || b.step != 1 ||
      a.start + a.count != b.start) {
    return std::nullopt;
  }
  return rewriter.graph().add(first->name, op::Slice{axis, a.start, a.count + b.count},
                              first->inputs);
}

/// Rejoins split tensors: only a whole tensor can be written directly into a Concat's buffer.
std::optional<ValueId> shorten_concat(Rewriter& rewriter, const Node& node) {
  const int axis = std::get<op::Concat>(node.op).axis;
  std::vector<ValueId> parts;
  for (const ValueId part : node.inputs) {
    const std::optional<ValueId> joined =
        parts.empty() ? std::nullopt : join_slices(rewriter, parts.back(), part, axis);
    if (joined) {
      parts.back() = *joined;
    } else {
      parts.push_back(part);
    }
  }
  if (parts.size() == node.inputs.size()) {
    return std::nullopt;
  }
  return rewriter.graph().add(node.name, node.op, parts);
}

std::optional<ValueId> simplify(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  if (are_constant(graph, node.inputs)) {
    return graph.add(node.name, node.op, node.inputs);
  }
  if (changes_nothing(graph, node)) {
    return node.inputs[0];
  }
  if (holds_any<op::Reshape>(node.op)) {
    const std::optional<Node> first = rewriter.producer<op::Reshape>(node.inputs[0]);
    return first ? std::optional(graph.add(node.name, node.op, first->inputs)) : std::nullopt;
  }
  if (holds_any<op::Transpose>(node.op)) {
    return merge_transposes(rewriter, node);
  }
  if (holds_any<op::Concat>(node.op)) {
    return shorten_concat(rewriter, node);
  }
  return std::nullopt;
}

}  // namespace

void simplify_views(Graph& graph) {
  while (Rewriter::apply(graph, simplify)) {
  }
}

}  // namespace framejet
