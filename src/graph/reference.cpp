#include "graph/reference.hpp"

#include <algorithm>

#include "graph/reference/operators.hpp"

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
  const std::vector<Tensor> given = conform_inputs(graph, inputs);
  std::vector<Tensor> tensors(graph.values.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    tensors[graph.inputs[i].value] = given[i];
  }

  std::vector<int> reads_left(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      ++reads_left[input];
    }
  }
  for (const Port& output : graph.outputs) {
    ++reads_left[output.value];
  }
  const auto read = [&](ValueId value) {
    if (const Tensor* constant = graph.constant(value)) {
      return *constant;
    }
    return --reads_left[value] == 0 ? std::move(tensors[value]) : tensors[value];
  };

  for (const Node& node : graph.nodes) {
    std::vector<Tensor> operands(node.inputs.size());
    std::ranges::transform(node.inputs, operands.begin(), read);
    std::vector<Tensor> results = evaluate(node.op, operands);
    for (std::size_t i = 0; i < results.size(); ++i) {
      tensors[node.outputs[i]] = std::move(results[i]);
    }
  }
  std::vector<Tensor> outputs(graph.outputs.size());
  std::ranges::transform(graph.outputs, outputs.begin(), read, &Port::value);
  return outputs;
}

}  // namespace framejet::reference
