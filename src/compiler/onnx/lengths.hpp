#pragma once

// NonMaxSuppression, NonZero and Compress give as many rows as the data asks for, but the graph's
// shapes are fixed. So such a value has room for the most, and its length is computed beside it.
// What lies past the length is arbitrary, and must never reach a result.

#include <map>
#include <optional>

#include "compiler/ir/builder.hpp"

namespace framejet::onnx {

/// Along `axis`, the first `count / room` of a value is filled.
struct Ragged {
  int axis = 0;
  ValueId count = 0;  ///< An int64 scalar.
  std::int64_t capacity = 0;
};

/// A shape that a model computes, with the room in place of a length.
struct RaggedShape {
  Shape shape;
  std::optional<Ragged> ragged;
};

/// `index`, counted from the start of `extent` if it is negative.
ValueId from_start(Builder& builder, ValueId index, Operand extent);

/// A number that the single integer `x` cannot pass, if it is the least of that and others.
std::optional<std::int64_t> find_upper_bound(const Graph& graph, ValueId x);

/// Which of a graph's values are ragged. The builders that it is given must be plain ones.
class Lengths {
 public:
  std::optional<Ragged> find(ValueId x) const;
  /// Another name for `x`, which is ragged in the given way or not at all.
  ValueId mark(Builder& builder, ValueId x, const std::optional<Ragged>& ragged);
  /// What is filled of `axis`, as an int64 scalar.
  ValueId extent(Builder& builder, ValueId x, int axis) const;
  /// `x`, no longer ragged, with `fill` past its length.
  ValueId fill_padding(Builder& builder, ValueId x, double fill);

  /// As an int64 vector. Fixed extents that are taken out of it become constants again.
  ValueId shape_of(Builder& builder, ValueId x);
  /// Empty unless `list` was put together from constants and what shape_of gave, or counts a mask.
  std::optional<RaggedShape> find_shape(Builder& builder, ValueId list) const;

  /// Adds a node and follows the lengths through it. Throws a ModelError if it would mix the filled
  /// part with the rest.
  std::vector<ValueId> add_node(Builder& builder, Op op, std::vector<ValueId> operands);

 private:
  struct LengthSymbol {
    Ragged ragged;
    std::int64_t extent = 0;
  };

  const LengthSymbol* find_symbol(std::int64_t number) const;
  std::optional<Tensor> evaluate_symbolically(const Graph& graph, const Op& op,
                                              std::span<const ValueId> operands) const;

  std::map<ValueId, Ragged> ragged_;
  /// Lists of extents, in which a made-up number stands for each length.
  std::map<ValueId, Tensor> symbolic_shapes_;
  std::vector<LengthSymbol> symbols_;
};

}  // namespace framejet::onnx
