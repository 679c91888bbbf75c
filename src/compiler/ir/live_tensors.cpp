#include "compiler/ir/live_tensors.hpp"

#include <algorithm>

namespace framejet {

LiveTensors::LiveTensors(const Graph& graph, std::span<const Tensor> inputs)
    : graph_(graph), tensors_(graph.values.size()), reads_left_(graph.values.size()) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    tensors_[graph.inputs[i].value] = inputs[i];
  }
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      ++reads_left_[input];
    }
  }
  for (const Port& output : graph.outputs) {
    ++reads_left_[output.value];
  }
}

std::vector<Tensor> LiveTensors::take_operands(const Node& node) {
  std::vector<Tensor> operands(node.inputs.size());
  std::ranges::transform(node.inputs, operands.begin(), [&](ValueId input) { return take(input); });
  return operands;
}

void LiveTensors::keep_results(const Node& node, std::span<const Tensor> results) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    tensors_[node.outputs[i]] = results[i];
  }
}

std::vector<Tensor> LiveTensors::take_outputs() {
  std::vector<Tensor> outputs(graph_.outputs.size());
  std::ranges::transform(graph_.outputs, outputs.begin(),
                         [&](const Port& output) { return take(output.value); });
  return outputs;
}

Tensor LiveTensors::take(ValueId value) {
  if (const Tensor* constant = graph_.constant(value)) {
    return *constant;
  }
  return --reads_left_[value] == 0 ? std::move(tensors_[value]) : tensors_[value];
}

}  // namespace framejet
