#pragma once

#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "framejet/error.hpp"
#include "graph/builder.hpp"
#include "graph/onnx/file.hpp"

namespace framejet::onnx {

/// One ONNX node on its way into the graph: what it was given, and a builder to spell it with.
/// Whatever is missing or of the wrong kind throws a ModelError.
class Call : public Builder {
 public:
  Call(Graph& graph, const FileNode& node, std::int64_t opset,
       std::vector<std::optional<ValueId>> inputs);

  std::int64_t opset() const { return opset_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }

  bool has_input(int index) const { return index < input_count() && inputs_[index]; }
  ValueId input(int index) const;
  std::vector<ValueId> inputs() const;
  /// An input that must not depend on the model's inputs, cast to `type`.
  Tensor constant_input(int index, DataType type);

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

  /// A list that older opsets have as the attribute `name`, and newer ones as an input.
  std::optional<Integers> find_integers(std::string_view name, int index);
  Integers integers(std::string_view name, int index);

  /// An attribute that nothing has asked for. It may change the meaning, so it is not passed over.
  std::optional<std::string> unread_attribute() const;

 private:
  const Attribute* read(std::string_view name);

  const FileNode& node_;
  std::int64_t opset_;
  std::vector<std::optional<ValueId>> inputs_;
  std::set<const Attribute*> read_;
};

/// Counts a negative axis from the end, and checks it.
int resolve_axis(std::int64_t axis, int rank);
/// The same, for distinct axes. Without a list it gives all of them.
std::vector<int> resolve_axes(const std::optional<Integers>& axes, int rank);
/// The product of the extents from `first` up to `last`.
std::int64_t extent_product(const Shape& shape, int first, int last);
/// Checks the extent of an axis that is described place by place.
std::int64_t table_extent(double extent);

using Outputs = std::vector<ValueId>;

/// A row of the table of operators. `spell` returns the outputs that it can make.
struct Operator {
  std::string_view type;
  Outputs (*spell)(Call& call);
};

// The table, by the file that holds each part.
std::span<const Operator> elementwise_operators();
std::span<const Operator> layer_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> sampling_operators();
std::span<const Operator> shape_operators();

}  // namespace framejet::onnx
