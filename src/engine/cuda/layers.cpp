#include "engine/cuda/layers.hpp"

namespace framejet {

LayerTensor layer_tensor(const Plan& plan, ValueId value) {
  const Placement& place = plan.placements[value];
  return {value, place.layout, place.offset, plan.graph.values[value].constant};
}

std::vector<Layer> layers_of(const Plan& plan) {
  const auto operands_of = [&](const std::vector<ValueId>& values) {
    std::vector<LayerTensor> operands;
    operands.reserve(values.size());
    for (const ValueId value : values) {
      operands.push_back(layer_tensor(plan, value));
    }
    return operands;
  };
  std::vector<Layer> layers;
  for (const Step& step : plan.steps) {
    const Node& node = plan.graph.nodes[step.node];
    layers.push_back(
        {node.op, operands_of(node.inputs), operands_of(node.outputs), step.precision});
    layers.back().outputs[0].is_checked = step.checks_overflow;
  }
  return layers;
}

}  // namespace framejet
