#include <algorithm>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"

namespace framejet {
namespace {

/// True if `value` comes from a Conv through Elementwise nodes only, with no other readers.
bool comes_from_conv(Rewriter& rewriter, ValueId value) {
  while (const std::optional<Node> hoisted = rewriter.private_producer<op::Elementwise>(value)) {
    // Exporters put a linear layer's bias first.
    value = hoisted->inputs[rewriter.graph().constant(hoisted->inputs[0]) != nullptr ? 1 : 0];
  }
  return rewriter.private_producer<op::Conv>(value).has_value();
}

/// The chain of views from a Conv to `value`, last first. Empty if the chain has other readers.
std::vector<Node> views_from_conv(Rewriter& rewriter, ValueId value) {
  std::vector<Node> views;
  while (std::optional<Node> view = rewriter.private_producer<op::Reshape, op::Transpose>(value)) {
    value = view->inputs[0];
    views.push_back(*std::move(view));
  }
  return comes_from_conv(rewriter, value) ? views : std::vector<Node>{};
}

/// Rearranges an operand that broadcasts to the output of `view` to broadcast to its input.
std::optional<ValueId> move_before(Graph& graph, const Node& view, ValueId operand) {
  const Shape before = graph.shape(view.inputs[0]);
  const Shape after = graph.shape(view.outputs[0]);
  const Shape shape = with_rank(graph.shape(operand), after.size());
  const auto reshaped = [&](Shape to) {
    return graph.add(view.name, op::Reshape{std::move(to)}, {operand});
  };

  const std::int64_t count = element_count(shape);
  if (count == 1) {
    return reshaped({});
  }
  if (const auto* transpose = std::get_if<op::Transpose>(&view.op)) {
    return graph.add(view.name, op::Transpose{inverse_order(transpose->order)}, {reshaped(shape)});
  }
  if (shape == after) {
    return reshaped(before);
  }
  if (count == shape.back() && count == before.back()) {
    return reshaped({count});
  }
  return std::nullopt;
}

std::optional<ValueId> hoist_over(Graph& graph, const Node& node, const std::vector<Node>& views) {
  std::vector<ValueId> operands = node.inputs;
  for (const Node& view : views) {
    for (ValueId& operand : operands) {
      const std::optional<ValueId> moved =
          operand == view.outputs[0] ? view.inputs[0] : move_before(graph, view, operand);
      if (!moved) {
        return std::nullopt;
      }
      operand = *moved;
    }
  }
  ValueId result = graph.add(node.name, node.op, operands);
  for (auto view = views.rbegin(); view != views.rend(); ++view) {
    result = graph.add(view->name, view->op, {result});
  }
  return result;
}

std::optional<ValueId> hoist(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  if (!holds_any<op::Elementwise>(node.op)) {
    return std::nullopt;
  }
  std::vector<ValueId> whole = node.inputs;
  std::erase_if(whole,
                [&](ValueId input) { return graph.type(input) != graph.type(node.outputs[0]); });
  // A node that already follows a Conv stays, or it would move back and forth between two Convs.
  if (std::ranges::any_of(whole, [&](ValueId input) { return comes_from_conv(rewriter, input); })) {
    return std::nullopt;
  }
  for (const ValueId input : whole) {
    if (const std::vector<Node> views = views_from_conv(rewriter, input); !views.empty()) {
      return hoist_over(graph, node, views);
    }
  }
  return std::nullopt;
}

}  // namespace

void hoist_elementwise(Graph& graph) {
  // Repeat, since Rewriter counts the readers of newly added views only in its next sweep.
  while (Rewriter::apply(graph, hoist)) {
  }
}

}  // namespace framejet
