#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/ir/ops.hpp"

namespace framejet {

/// A position in Graph::values.
using ValueId = int;

struct Value {
  TensorType type;  ///< Never float16: how floats are stored is the compiler's choice.
  std::optional<Tensor> constant;
};

struct Node {
  std::string name;
  Op op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

/// An input or an output, as the model's user sees it.
struct Port {
  std::string name;
  ValueId value = 0;
  DataType declared = DataType::kFloat32;  ///< The value's type, or float16 for float32.

  /// An output whose extent along `axis` depends on the data has room for the most. The output at
  /// position `count` is an int64 scalar that says how much of that is filled.
  struct ValidLength {
    int axis = 0;
    int count = 0;
  };
  std::optional<ValidLength> valid_length;
  bool is_count = false;  ///< Such outputs come last, and the user does not see them.
};

/// What a model computes for one item. Every shape is fixed, and the nodes are in running order.
///
/// A batch is not part of the graph: an engine runs it once for each item, and kernels do so side
/// by side. That is why a model exported at batch 1 batches, whatever its reshapes say.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  ValueId add_input(std::string name, const TensorType& declared);
  void add_output(std::string name, ValueId value, std::optional<DataType> declared = {});
  /// Widens float16.
  ValueId add_constant(const Tensor& tensor);

  /// Appends a node and returns its outputs; if all its inputs are constants, it is evaluated
  /// instead. Throws a ModelError that names the node if they do not fit the operator.
  /// An empty tensor is always a constant, and no appended node reads or writes one.
  /// Like the other two that add values, it may move `values`: copy a shape before you call it.
  std::vector<ValueId> add_node(std::string name, Op op, std::vector<ValueId> operands);
  /// The same, for an operator with one output.
  ValueId add(std::string name, Op op, std::vector<ValueId> operands);

  const TensorType& type(ValueId value) const { return values[value].type; }
  const Shape& shape(ValueId value) const { return values[value].type.shape; }
  /// Null unless the value is a constant.
  const Tensor* constant(ValueId value) const {
    return values[value].constant ? &*values[value].constant : nullptr;
  }
};

/// One item's inputs, cast to their values' types. Throws a ModelError if they do not fit.
std::vector<Tensor> conform_inputs(const Graph& graph, std::span<const Tensor> inputs);

/// One item's outputs as the user sees them: cut to what is filled, and without the counts.
std::vector<Tensor> visible_outputs(std::span<const Port> ports, std::vector<Tensor> outputs);

/// Drops the nodes that no output needs, and frees the constants that nothing reads. Ids stay.
void remove_dead_nodes(Graph& graph);

}  // namespace framejet
