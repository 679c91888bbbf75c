#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"

namespace framejet {
namespace {

std::optional<ValueId> to_softmax_mean(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  const auto* conv = std::get_if<op::Conv>(&node.op);
  if (conv == nullptr || conv->window != op::Window{} || !conv->epilogue.empty() ||
      graph.shape(node.outputs[0])[1] != 1) {
    return std::nullopt;
  }
  // Before opset 13, exporters transpose the softmax's axis to the end and back.
  const std::optional<Node> transpose = rewriter.private_producer<op::Transpose>(node.inputs[0]);
  const std::optional<Node> softmax =
      rewriter.private_producer<op::Softmax>(transpose ? transpose->inputs[0] : node.inputs[0]);
  const int axis = transpose ? std::get<op::Transpose>(transpose->op).order[1] : 1;
  if (!softmax || std::get<op::Softmax>(softmax->op).axis != axis) {
    return std::nullopt;
  }

  // A softmax sums to 1, so the bias can be added to every weight instead.
  const float bias = graph.constant(node.inputs[2])->values<float>()[0];
  std::vector<float> weights;
  for (const float weight : graph.constant(node.inputs[1])->values<float>()) {
    weights.push_back(weight + bias);
  }
  const ValueId table = graph.add_constant(Tensor::of({std::ssize(weights)}, weights));
  const ValueId mean = graph.add(node.name, op::SoftmaxMean{axis}, {softmax->inputs[0], table});
  return transpose ? graph.add(transpose->name, transpose->op, {mean}) : mean;
}

}  // namespace

void fuse_softmax_mean(Graph& graph) { Rewriter::apply(graph, to_softmax_mean); }

}  // namespace framejet
