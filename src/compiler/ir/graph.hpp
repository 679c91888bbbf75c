#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/ir/ops.hpp"

namespace framejet {

/// An index into Graph::values.
using ValueId = int;

struct Value {
  TensorType type;  ///< Never float16: the planner chooses how floats are stored.
  std::optional<Tensor> constant;
};

struct Node {
  std::string name;
  Op op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

/// An input or output of the model.
struct Port {
  std::string name;
  ValueId value = 0;
  DataType declared = DataType::kFloat32;  ///< The model may declare float32 values as float16.

  /// Set for an output whose length along `axis` depends on the data, and which is padded to its
  /// maximum. Output number `count` is an int64 scalar that holds the valid length.
  struct ValidLength {
    int axis = 0;
    int count = 0;
  };
  std::optional<ValidLength> valid_length;
  bool is_count = false;  ///< A hidden output that holds a valid length. These come last.
};

/// The compiler's IR: what a model computes for one batch item. All shapes are static, and the
/// nodes are in topological order.
///
/// The batch is not an axis of the graph: an engine runs the graph for all items in parallel. So a
/// model exported at batch 1 can be batched, even if its reshapes hard-code that size.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  ValueId add_input(std::string name, const TensorType& declared);
  void add_output(std::string name, ValueId value, std::optional<DataType> declared = {});
  /// Stores a float16 tensor as float32.
  ValueId add_constant(const Tensor& tensor);

  /// Appends a node and returns its outputs, or folds it if all its inputs are constant. Throws a
  /// ModelError that names the node if the inputs do not fit the operator. An empty tensor is
  /// always a constant, so no node reads or writes one.
  /// Every add_* method may reallocate `values`: copy a shape before the call.
  std::vector<ValueId> add_node(std::string name, Op op, std::vector<ValueId> operands);
  ValueId add(std::string name, Op op, std::vector<ValueId> operands);

  const TensorType& type(ValueId value) const { return values[value].type; }
  const Shape& shape(ValueId value) const { return values[value].type.shape; }
  /// Null unless the value is a constant.
  const Tensor* constant(ValueId value) const {
    return values[value].constant ? &*values[value].constant : nullptr;
  }
};

/// Casts one item's inputs to the graph's types. Throws a ModelError if their shapes are wrong.
std::vector<Tensor> conform_inputs(const Graph& graph, std::span<const Tensor> inputs);

/// Trims one item's outputs to their valid lengths, and drops the hidden count outputs.
std::vector<Tensor> visible_outputs(std::span<const Port> ports, std::vector<Tensor> outputs);

/// Drops the nodes that no output needs, and frees unread constants. ValueIds stay valid.
void remove_dead_nodes(Graph& graph);

inline std::vector<TensorType> types_of(const Graph& graph, std::span<const ValueId> values) {
  std::vector<TensorType> types;
  types.reserve(values.size());
  for (const ValueId value : values) {
    types.push_back(graph.type(value));
  }
  return types;
}

inline bool are_constant(const Graph& graph, std::span<const ValueId> values) {
  return std::ranges::all_of(values, [&](ValueId value) { return graph.constant(value); });
}

}  // namespace framejet
