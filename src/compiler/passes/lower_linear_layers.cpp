#include <map>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"

namespace framejet {
namespace {

/// Maps a matrix to its Conv weights, which the time steps of an unrolled RNN share.
using LoweredWeights = std::map<ValueId, ValueId>;

std::optional<ValueId> to_convolution(Rewriter& rewriter, const Node& node,
                                      LoweredWeights& lowered) {
  Graph& graph = rewriter.graph();
  if (!holds_any<op::MatMul>(node.op) || graph.constant(node.inputs[1]) == nullptr) {
    return std::nullopt;
  }
  const Shape matrix = graph.shape(node.inputs[1]);
  const Shape result = graph.shape(node.outputs[0]);
  const std::int64_t depth = matrix[matrix.size() - 2];
  const std::int64_t columns = matrix.back();
  if (depth == 0 || element_count(matrix) != depth * columns) {
    return std::nullopt;
  }
  const auto view = [&](ValueId value, Op op) {
    return graph.add(node.name, std::move(op), {value});
  };

  // Each matrix row becomes a pixel. In channels-last layout, none of these views copies data.
  const std::int64_t rows = element_count(result) / columns;
  const ValueId pixels = view(node.inputs[0], op::Reshape{{1, 1, rows, depth}});
  const ValueId image = view(pixels, op::Transpose{{0, 3, 1, 2}});
  const auto [weights, is_new] = lowered.try_emplace(node.inputs[1]);
  if (is_new) {
    const ValueId taps = view(node.inputs[1], op::Reshape{{depth, columns, 1, 1}});
    weights->second = view(taps, op::Transpose{{1, 0, 2, 3}});
  }
  const ValueId bias = graph.add_constant(Tensor({DataType::kFloat32, {columns}}));
  const ValueId product = graph.add(node.name, op::Conv{}, {image, weights->second, bias});
  return view(view(product, op::Transpose{{0, 2, 3, 1}}), op::Reshape{result});
}

}  // namespace

void lower_linear_layers(Graph& graph) {
  LoweredWeights lowered;
  Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) {
    return to_convolution(rewriter, node, lowered);
  });
}

}  // namespace framejet
