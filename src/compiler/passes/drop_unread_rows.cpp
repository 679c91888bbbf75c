// A backward sweep finds the values of which every reader needs the same slice. A forward sweep
// then computes only that slice, from the first matrix product on: before it, there is little to
// save, and a Slice could separate a convolution from its epilogue.

#include <algorithm>
#include <map>
#include <tuple>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"

namespace framejet {
namespace {

/// What is read of a tensor. Empty if that is all of it.
using Part = std::optional<op::Slice>;

bool is_same(const Part& a, const Part& b) {
  return a && b &&
         std::tie(a->axis, a->start, a->count, a->step) ==
             std::tie(b->axis, b->start, b->count, b->step);
}

/// The input's axis that a Reshape leaves as the result's `axis`.
std::optional<int> axis_before(const Shape& from, const Shape& to, int axis) {
  const std::int64_t outer = element_count({to.begin(), to.begin() + axis});
  for (int i = 0; i < std::ssize(from); ++i) {
    if (from[i] == to[axis] && element_count({from.begin(), from.begin() + i}) == outer) {
      return i;
    }
  }
  return std::nullopt;
}

/// The part of each input from which the node computes `part` of its result. Empty if it cannot.
std::vector<Part> parts_of_inputs(const Graph& graph, const Node& node, const op::Slice& part) {
  const Shape& result = graph.shape(node.outputs[0]);
  const auto from_end = static_cast<int>(result.size()) - part.axis;
  const auto along = [&](int axis) { return Part({axis, part.start, part.count, part.step}); };
  std::vector<Part> broadcast;
  for (const ValueId input : node.inputs) {
    const int axis = static_cast<int>(graph.shape(input).size()) - from_end;
    broadcast.push_back(axis >= 0 && graph.shape(input)[axis] > 1 ? along(axis) : Part());
  }
  // A product's rows come from the rows of its first input, and of an attention's bias.
  const auto by_rows = [&](int whole_inputs) {
    std::fill_n(broadcast.begin() + 1, whole_inputs, Part());
    return from_end == 2 ? broadcast : std::vector<Part>();
  };
  return std::visit(
      Overloaded{[&](const op::Elementwise&) { return broadcast; },
                 [&](const op::Normalize& op) {
                   return op.axis != part.axis ? broadcast : std::vector<Part>();
                 },
                 [&](const op::MatMul&) { return by_rows(1); },
                 [&](const op::Attention& op) {
                   return op.tokens.empty() ? by_rows(2) : std::vector<Part>();
                 },
                 [&](const op::Transpose& op) { return std::vector{along(op.order[part.axis])}; },
                 [&](const op::Reshape&) {
                   const std::optional<int> axis =
                       axis_before(graph.shape(node.inputs[0]), result, part.axis);
                   return axis ? std::vector{along(*axis)} : std::vector<Part>();
                 },
                 [](const auto&) { return std::vector<Part>(); }},
      node.op);
}

std::map<ValueId, Part> find_read_parts(const Graph& graph) {
  std::map<ValueId, Part> read;
  const auto note = [&](ValueId value, const Part& part) {
    if (const auto [entry, is_new] = read.try_emplace(value, part); !is_same(entry->second, part)) {
      entry->second.reset();
    }
  };
  for (const Port& output : graph.outputs) {
    note(output.value, {});
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Part wanted = read[node->outputs[0]];
    std::vector<Part> parts = wanted ? parts_of_inputs(graph, *node, *wanted) : std::vector<Part>();
    if (const auto* slice = std::get_if<op::Slice>(&node->op);
        slice != nullptr && 2 * slice->count <= graph.shape(node->inputs[0])[slice->axis]) {
      parts = {*slice};
    }
    parts.resize(node->inputs.size());
    for (std::size_t i = 0; i < parts.size(); ++i) {
      note(node->inputs[i], parts[i]);
    }
  }
  return read;
}

}  // namespace

void drop_unread_rows(Graph& graph) {
  const std::map<ValueId, Part> read = find_read_parts(graph);
  std::map<ValueId, ValueId> narrowed;
  const auto is_narrowed = [&](ValueId value) { return narrowed.contains(value); };
  Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    if (holds_any<op::Slice>(node.op) && is_narrowed(node.inputs[0])) {
      return narrowed[node.inputs[0]];
    }
    const Part& wanted = read.at(node.outputs[0]);
    const bool saves = holds_any<op::MatMul, op::Attention>(node.op) ||
                       std::ranges::any_of(node.inputs, is_narrowed);
    const std::vector<Part> parts =
        wanted && saves ? parts_of_inputs(graph, node, *wanted) : std::vector<Part>();
    if (parts.empty()) {
      return std::nullopt;
    }
    Builder builder = rewriter.builder(node.name);
    Node narrow = node;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      ValueId& input = narrow.inputs[i];
      if (const Part& part = parts[i]) {
        input = is_narrowed(input) ? narrowed[input] : builder.slice(input, *part);
      }
    }
    if (auto* reshape = std::get_if<op::Reshape>(&narrow.op)) {
      reshape->shape[wanted->axis] = wanted->count;
    }
    // The whole node stays for now, and goes once its readers have gone.
    narrowed[node.outputs[0]] = builder.add(narrow.op, narrow.inputs);
    return std::nullopt;
  });
}

}  // namespace framejet
