#include "compiler/ir/reference.hpp"

#include "compiler/ir/live_tensors.hpp"
#include "compiler/ir/reference/operators.hpp"

namespace framejet::reference {

std::vector<Tensor> evaluate(const Op& op, std::span<const Tensor> inputs) {
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) {
    types.push_back(input.type());
  }
  const std::vector<TensorType> results = infer_types(op, types);
  if (element_count(results[0].shape) == 0) {
    return std::vector<Tensor>(results.begin(), results.end());
  }
  return std::visit(
      [&](const auto& known) { return std::vector<Tensor>{compute(known, inputs, results[0])}; },
      op);
}

std::vector<Tensor> run(const Graph& graph, std::span<const Tensor> inputs) {
  LiveTensors tensors(graph, conform_inputs(graph, inputs));
  for (const Node& node : graph.nodes) {
    tensors.keep_results(node, evaluate(node.op, tensors.take_operands(node)));
  }
  return tensors.take_outputs();
}

}  // namespace framejet::reference
