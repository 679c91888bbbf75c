#pragma once

#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// A value, or a number that becomes a constant of the other operands' type. Write numbers with a
/// decimal point: an int is a ValueId.
using Operand = std::variant<ValueId, double>;

/// A scale and a shift for each channel or feature.
struct Affine {
  ValueId weight = 0;
  ValueId bias = 0;
};

struct BatchNorm {
  Affine affine;
  ValueId mean = 0;
  ValueId variance = 0;
  double epsilon = 1e-5;
};

/// Spells common computations with the graph's few operators. It leaves out steps that change
/// nothing, and throws what Graph::add_node throws.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}
  virtual ~Builder() = default;

  Graph& graph() { return graph_; }
  /// Names the nodes that follow.
  void set_name(std::string name) { name_ = std::move(name); }

  /// A copy, which stays valid while the graph grows.
  Shape shape(ValueId value) const { return graph_.shape(value); }
  int rank(ValueId value) const { return static_cast<int>(graph_.shape(value).size()); }
  DataType element(ValueId value) const { return graph_.type(value).element; }

  /// Every node passes through here.
  virtual std::vector<ValueId> add_node(Op op, std::vector<ValueId> operands);
  ValueId add(Op op, std::vector<ValueId> operands);
  ValueId constant(const Tensor& tensor) { return graph_.add_constant(tensor); }
  ValueId scalar(double number, DataType type = DataType::kFloat32);
  ValueId filled(const TensorType& type, double number);
  /// The vector 0, 1, 2...
  ValueId arange(std::int64_t count, DataType type = DataType::kInt64);

  ValueId apply(Function function, const std::vector<Operand>& operands);
  ValueId cast(ValueId x, DataType type);
  ValueId clip(ValueId x, Operand low, Operand high);

  ValueId reshape(ValueId x, const Shape& to);
  /// With extents of 1 in front, up to `to_rank`.
  ValueId with_rank(ValueId x, int to_rank);
  /// A vector, shaped to broadcast along `axis` of a tensor of `to_rank`.
  ValueId along_axis(ValueId vector, int axis, int to_rank);
  ValueId transpose(ValueId x, const std::vector<int>& order);
  /// Takes the axis `from` out, and puts it in so that it is the axis `to`.
  ValueId move_axis(ValueId x, int from, int to);
  /// With a new axis of extent 1.
  ValueId unsqueeze(ValueId x, int axis);
  /// The one place `index` along `axis`, which is left out of the result.
  ValueId at(ValueId x, int axis, std::int64_t index);
  ValueId flip(ValueId x, int axis);
  ValueId slice(ValueId x, const op::Slice& part);
  /// Broadcasts as NumPy does.
  ValueId expand(ValueId x, const Shape& to);
  /// The given places along `axis`.
  ValueId pick(ValueId x, int axis, const std::vector<std::int32_t>& places);
  ValueId concat(const std::vector<ValueId>& parts, int axis);
  /// Joins along a new axis.
  ValueId stack(std::vector<ValueId> parts, int axis);
  ValueId pad(ValueId x, int axis, std::int64_t before, std::int64_t after, double fill = 0);

  /// NumPy's matmul.
  ValueId matmul(ValueId a, ValueId b);
  /// PyTorch's Linear, whose weights are [out, in].
  ValueId linear(ValueId x, const Affine& layer);
  /// Over the last axis.
  ValueId layer_norm(ValueId x, const Affine& affine, float epsilon = 1e-5F);
  /// Over axis 1.
  ValueId batch_norm(ValueId x, const BatchNorm& norm);
  /// A convolution without a bias, padded by half of its window, and its batch normalisation.
  ValueId conv_bn(ValueId image, ValueId weights, int stride, const BatchNorm& norm);
  /// Scaled dot-product attention over projected [batch, tokens, features], without a mask.
  ValueId attention(ValueId query, ValueId key, ValueId value, int heads);

 private:
  Graph& graph_;
  std::string name_;
};

}  // namespace framejet
