#include "compiler/ir/graph.hpp"

#include <algorithm>

#include "compiler/ir/reference.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

DataType widened(DataType type) { return type == DataType::kFloat16 ? DataType::kFloat32 : type; }

ValueId add_value(Graph& graph, Value value) {
  graph.values.push_back(std::move(value));
  return static_cast<ValueId>(graph.values.size() - 1);
}

std::vector<TensorType> checked_results(const Graph& graph, const Node& node) {
  try {
    for (const ValueId input : node.inputs) {
      if (input < 0 || input >= std::ssize(graph.values)) {
        throw ModelError("the graph has no value {}", input);
      }
    }
    std::vector<TensorType> results = infer_types(node.op, types_of(graph, node.inputs));
    const int weights = holds_any<op::Conv>(node.op)          ? 2
                        : holds_any<op::SoftmaxMean>(node.op) ? 1
                                                              : 0;
    for (int i = 1; i <= weights; ++i) {
      if (graph.constant(node.inputs[i]) == nullptr) {
        throw ModelError("its weights are computed from the model's inputs; they must be constant");
      }
    }
    return results;
  } catch (const ModelError& error) {
    throw ModelError("{} '{}': {}", name_of(node.op), node.name, error.what());
  }
}

/// Constant folding: evaluates the node if its inputs are all constant or its result is empty.
std::optional<std::vector<Tensor>> fold(const Graph& graph, const Node& node,
                                        const std::vector<TensorType>& results) {
  if (element_count(results[0].shape) == 0) {
    return std::vector<Tensor>(results.begin(), results.end());
  }
  std::vector<Tensor> constants;
  for (const ValueId input : node.inputs) {
    if (graph.constant(input) == nullptr) {
      return std::nullopt;
    }
    constants.push_back(*graph.constant(input));
  }
  return reference::evaluate(node.op, constants);
}

}  // namespace

ValueId Graph::add_input(std::string name, const TensorType& declared) {
  if (element_count(declared.shape) == 0) {
    throw ModelError("the input '{}' is empty: {}", name, to_string(declared));
  }
  const DataType element = declared.element;
  const ValueId value = add_value(*this, {{widened(element), declared.shape}});
  inputs.push_back({std::move(name), value, element});
  return value;
}

void Graph::add_output(std::string name, ValueId value, std::optional<DataType> declared) {
  const DataType element = type(value).element;
  if (widened(declared.value_or(element)) != element) {
    throw ModelError("the output '{}' is declared as {}, but computed as {}", name,
                     to_string(declared.value_or(element)), to_string(element));
  }
  outputs.push_back({std::move(name), value, declared.value_or(element)});
}

ValueId Graph::add_constant(const Tensor& tensor) {
  const Tensor wide = tensor.cast(widened(tensor.element()));
  return add_value(*this, {wide.type(), wide});
}

std::vector<ValueId> Graph::add_node(std::string name, Op op, std::vector<ValueId> operands) {
  Node node{std::move(name), std::move(op), std::move(operands), {}};
  const std::vector<TensorType> results = checked_results(*this, node);
  if (const std::optional<std::vector<Tensor>> folded = fold(*this, node, results)) {
    for (const Tensor& tensor : *folded) {
      node.outputs.push_back(add_constant(tensor));
    }
    return node.outputs;
  }
  // Only a Concat can have an empty operand and a non-empty result.
  std::erase_if(node.inputs, [&](ValueId input) { return element_count(shape(input)) == 0; });
  for (const TensorType& result : results) {
    node.outputs.push_back(add_value(*this, {result}));
  }
  return nodes.emplace_back(std::move(node)).outputs;
}

ValueId Graph::add(std::string name, Op op, std::vector<ValueId> operands) {
  return add_node(std::move(name), std::move(op), std::move(operands))[0];
}

std::vector<Tensor> conform_inputs(const Graph& graph, std::span<const Tensor> inputs) {
  if (inputs.size() != graph.inputs.size()) {
    throw ModelError("the graph takes {} inputs, not {}", graph.inputs.size(), inputs.size());
  }
  std::vector<Tensor> conformed;
  for (const Port& port : graph.inputs) {
    const Tensor& input = inputs[conformed.size()];
    if (input.shape() != graph.shape(port.value)) {
      throw ModelError("the input '{}' must be {}, not {}", port.name,
                       to_string(graph.shape(port.value)), to_string(input.shape()));
    }
    conformed.push_back(input.cast(graph.type(port.value).element));
  }
  return conformed;
}

std::vector<Tensor> visible_outputs(std::span<const Port> ports, std::vector<Tensor> outputs) {
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (const std::optional<Port::ValidLength>& valid_length = ports[i].valid_length) {
      const op::Slice filled{valid_length->axis, 0,
                             outputs[valid_length->count].values<std::int64_t>()[0]};
      const Tensor whole = outputs[i].cast(widened(outputs[i].element()));
      outputs[i] = reference::evaluate(filled, {&whole, 1})[0];
    }
  }
  outputs.resize(std::ranges::count(ports, false, &Port::is_count));
  return outputs;
}

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const Port& output : graph.outputs) {
    needed[output.value] = true;
  }
  const auto is_dead = [&](const Node& node) {
    return std::ranges::none_of(node.outputs, [&](ValueId value) -> bool { return needed[value]; });
  };
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    if (!is_dead(graph.nodes[i])) {
      for (const ValueId input : graph.nodes[i].inputs) {
        needed[input] = true;
      }
    }
  }
  std::erase_if(graph.nodes, is_dead);
  for (std::size_t value = 0; value < needed.size(); ++value) {
    if (!needed[value]) {
      graph.values[value].constant.reset();
    }
  }
}

}  // namespace framejet
