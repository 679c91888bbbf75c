#include "pipeline/ranked_classes.hpp"

#include <algorithm>
#include <variant>

namespace framejet {
namespace {

/// Follows `value` back through the first operand that is no constant.
int classes_behind(const Graph& graph, ValueId value) {
  bool is_ranked = false;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto operand = std::ranges::find_if(
        node->inputs, [&](ValueId input) { return graph.constant(input) == nullptr; });
    if (std::ranges::count(node->outputs, value) == 0 || operand == node->inputs.end()) {
      continue;
    }
    is_ranked = is_ranked || std::holds_alternative<op::TopK>(node->op);
    value = *operand;
    if (const Shape& shape = graph.shape(value); shape.size() > 2) {
      const bool is_flattened = shape.size() == 3 && std::holds_alternative<op::Reshape>(node->op);
      return is_ranked && is_flattened ? static_cast<int>(shape[2]) : 0;
    }
  }
  return 0;
}

}  // namespace

int count_ranked_classes(const Graph& graph) {
  const auto labels = std::ranges::find_if(graph.outputs, [](const Port& output) {
    return !is_float(output.declared) || output.name == "labels";
  });
  return labels == graph.outputs.end() ? 0 : classes_behind(graph, labels->value);
}

}  // namespace framejet
