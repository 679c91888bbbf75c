#include "passes/rewrite.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace framejet {

Rewriter::Rewriter(Graph& graph) : graph_(graph) {
  for (const Node& node : graph.nodes) {
    for (auto input = node.inputs.begin(); input != node.inputs.end(); ++input) {
      if (std::find(node.inputs.begin(), input, *input) == input) {
        ++readers(*input);
      }
    }
  }
  for (const Port& output : graph.outputs) {
    ++readers(output.value);
  }
}

bool Rewriter::apply(Graph& graph, const Rule& rule) {
  Rewriter rewriter(graph);
  std::vector<ValueId> replacements(graph.values.size());
  std::iota(replacements.begin(), replacements.end(), 0);

  bool changed = false;
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (ValueId& input : node.inputs) {
      input = replacements[input];
    }
    const std::optional<ValueId> replacement =
        node.outputs.size() == 1 ? rule(rewriter, node) : std::nullopt;
    if (!replacement) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    const int inherited_readers = rewriter.readers(node.outputs[0]);
    rewriter.readers(*replacement) += inherited_readers;
    replacements[node.outputs[0]] = *replacement;
    changed = true;
  }
  for (Port& output : graph.outputs) {
    output.value = replacements[output.value];
  }
  remove_dead_nodes(graph);
  return changed;
}

const Node* Rewriter::find_producer(ValueId value) {
  producers_.resize(graph_.values.size(), -1);
  for (; indexed_nodes_ < graph_.nodes.size(); ++indexed_nodes_) {
    for (const ValueId output : graph_.nodes[indexed_nodes_].outputs) {
      producers_[output] = static_cast<int>(indexed_nodes_);
    }
  }
  return producers_[value] < 0 ? nullptr : &graph_.nodes[producers_[value]];
}

int& Rewriter::readers(ValueId value) {
  readers_.resize(graph_.values.size());
  return readers_[value];
}

Shape with_rank(Shape shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

std::vector<int> inverse_order(const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) {
    inverse[order[axis]] = axis;
  }
  return inverse;
}

}  // namespace framejet
