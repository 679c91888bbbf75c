#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "compiler/ir/builder.hpp"
#include "compiler/onnx/budget.hpp"
#include "compiler/onnx/file.hpp"
#include "compiler/onnx/lengths.hpp"
#include "framejet/error.hpp"

namespace framejet::onnx {

using Outputs = std::vector<ValueId>;

/// A graph while it is imported, with what ONNX's values have and the graph's lack.
struct ImportState {
  Graph graph;
  Budget budget;
  Lengths lengths;
  std::map<ValueId, Outputs> sequences;  ///< Each has an empty value that stands for it.
  std::multimap<const std::byte*, ValueId> constants;  ///< By where the file has their elements.
  /// By a symmetric QuantizeLinear's result: its input and its step.
  std::map<ValueId, std::pair<ValueId, float>> quantized;

  /// The constant for a tensor of the file, which is made only once.
  ValueId weights(const Tensor& tensor);
};

/// Imports a subgraph for the given inputs.
using RunSubgraph = std::function<Outputs(const File& body, const Outputs& inputs)>;

/// One ONNX node on its way into the graph: what it was given, and a builder to spell it with.
/// Whatever is missing or of the wrong kind throws a ModelError.
class Call : public Builder {
 public:
  Call(ImportState& state, const FileNode& node, std::string name, std::int64_t opset,
       std::vector<std::optional<ValueId>> inputs, RunSubgraph run_subgraph);
  /// For another operator that is part of this one.
  Call nested(const FileNode& node, const Outputs& inputs) const;

  /// Also pays for the node, and follows ragged values through it.
  Outputs add_node(Op op, std::vector<ValueId> operands) override;

  std::int64_t opset() const { return opset_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }

  bool has_input(int index) const { return index < input_count() && inputs_[index]; }
  bool has_output(int index) const {
    return index < output_count() && !node_.outputs[index].empty();
  }
  /// A tensor or a sequence.
  ValueId any_input(int index) const;
  ValueId input(int index) const;
  std::optional<ValueId> find_input(int index) const;
  std::vector<ValueId> inputs() const;
  /// An input that must not depend on the model's inputs, cast to `type`.
  Tensor constant_input(int index, DataType type);
  template <typename T>
  T constant_number(int index) {
    return constant_input(index, data_type_of<T>()).reshaped({}).template values<T>()[0];
  }
  /// Constant, but for one length.
  RaggedShape shape_input(int index);

  template <typename T>
  std::optional<T> find(std::string_view name) {
    const Attribute* attribute = read(name);
    if (attribute != nullptr && !std::holds_alternative<T>(*attribute)) {
      throw ModelError("its attribute '{}' is of the wrong kind", name);
    }
    return attribute != nullptr ? std::optional(std::get<T>(*attribute)) : std::nullopt;
  }
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  double real(std::string_view name, float fallback);
  /// The position of a text attribute in `words`, of which the first is its default.
  int word(std::string_view name, std::span<const std::string_view> words);
  /// As the graph computes it, so never float16.
  DataType type_attribute(std::string_view name, std::optional<DataType> fallback = {});

  /// A list that older opsets have as the attribute `name`, and newer ones as an input.
  std::optional<Integers> find_integers(std::string_view name, int index);
  Integers integers(std::string_view name, int index);

  /// An attribute that nothing has asked for. It may change the meaning, so it is not passed over.
  std::optional<std::string> unread_attribute() const;

  const File& subgraph(std::string_view name);
  Outputs run(const File& body, const Outputs& inputs) { return run_subgraph_(body, inputs); }

  bool is_sequence(ValueId x) const { return state_.sequences.contains(x); }
  const Outputs& sequence(int index) const;
  ValueId make_sequence(Outputs members);

  // As in Lengths.
  std::optional<Ragged> ragged(ValueId x) const { return state_.lengths.find(x); }
  bool is_ragged_along(ValueId x, int axis) const { return ragged(x) && ragged(x)->axis == axis; }
  ValueId mark(ValueId x, const std::optional<Ragged>& how) {
    return state_.lengths.mark(plain_, x, how);
  }
  ValueId extent(ValueId x, int axis) { return state_.lengths.extent(plain_, x, axis); }
  ValueId fill_padding(ValueId x, double fill) {
    return state_.lengths.fill_padding(plain_, x, fill);
  }
  ValueId shape_of(ValueId x) { return state_.lengths.shape_of(plain_, x); }

  auto& quantized() { return state_.quantized; }
  ValueId weights(const Tensor& tensor) { return state_.weights(tensor); }
  bool is_constant(ValueId x) const { return state_.graph.constant(x) != nullptr && !ragged(x); }
  /// Constant indices, checked and counted from the start of an extent.
  std::vector<std::int32_t> places(ValueId indices, std::int64_t count);
  /// ONNX's Gather.
  ValueId take(ValueId x, int axis, ValueId indices);

 private:
  const Attribute* read(std::string_view name);

  ImportState& state_;
  Builder plain_;
  const FileNode& node_;
  std::string label_;
  std::int64_t opset_;
  std::vector<std::optional<ValueId>> inputs_;
  RunSubgraph run_subgraph_;
  std::set<const Attribute*> read_;
};

/// Counts a negative axis from the end, and checks it.
int resolve_axis(std::int64_t axis, int rank);
/// The same, for distinct axes. Without a list it gives all of them.
std::vector<int> resolve_axes(const std::optional<Integers>& axes, int rank);
/// The product of the extents from `first` up to `last`.
std::int64_t extent_product(const Shape& shape, int first, int last);

/// Floats count exactly up to here.
inline constexpr std::int64_t kMaxTableExtent = 1 << 24;
/// Checks the extent of an axis that is described place by place.
std::int64_t table_extent(double extent);

/// A row of the table of operators. `lower` returns the outputs that it can make.
struct Operator {
  std::string_view type;
  Outputs (*lower)(Call& call);
};

// The table, by the file that holds each part.
std::span<const Operator> attention_operators();
std::span<const Operator> control_operators();
std::span<const Operator> convolution_operators();
std::span<const Operator> einsum_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> grid_operators();
std::span<const Operator> index_operators();
std::span<const Operator> layer_operators();
std::span<const Operator> pool_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> sampling_operators();
std::span<const Operator> selection_operators();
std::span<const Operator> sequence_operators();
std::span<const Operator> shape_operators();

}  // namespace framejet::onnx
