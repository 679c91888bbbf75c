// A tensor can be written into only one Concat's buffer, so each further Concat would copy it. But
// a Concat's own result can lie within the next one's buffer, and then no part is copied.

#include <algorithm>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"

namespace framejet {
namespace {

/// The parts of `node`, with all those of `earlier` replaced by its result, if they are in a row.
std::optional<std::vector<ValueId>> parts_around(const Node& earlier, const Node& node) {
  std::vector<ValueId> parts = node.inputs;
  const auto first =
      std::search(parts.begin(), parts.end(), earlier.inputs.begin(), earlier.inputs.end());
  if (first == parts.end() ||
      std::get<op::Concat>(earlier.op).axis != std::get<op::Concat>(node.op).axis) {
    return std::nullopt;
  }
  parts.insert(parts.erase(first, first + std::ssize(earlier.inputs)), earlier.outputs[0]);
  return parts;
}

}  // namespace

void nest_concats(Graph& graph) {
  std::vector<Node> concats;  // With their original parts, the latest first.
  Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    if (!holds_any<op::Concat>(node.op)) {
      return std::nullopt;
    }
    std::optional<ValueId> nested;
    for (auto earlier = concats.begin(); earlier != concats.end() && !nested; ++earlier) {
      if (const auto parts = parts_around(*earlier, node)) {
        nested = rewriter.builder(node.name).concat(*parts, std::get<op::Concat>(node.op).axis);
      }
    }
    concats.insert(concats.begin(), node)->outputs[0] = nested.value_or(node.outputs[0]);
    return nested;
  });
}

}  // namespace framejet
