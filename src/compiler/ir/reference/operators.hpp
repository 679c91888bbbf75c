#pragma once

// One compute() for each operator. infer_types has already checked the inputs and produced `type`,
// the result's type, which is never empty.

#include <cstdint>
#include <span>
#include <vector>

#include "base/dispatch.hpp"
#include "base/tensor/layout.hpp"
#include "compiler/ir/ops.hpp"

namespace framejet::reference {

using Inputs = std::span<const Tensor>;

// elementwise.cpp
Tensor compute(const op::Elementwise& op, Inputs inputs, const TensorType& type);

// products.cpp
Tensor compute(const op::Conv& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::MatMul& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::Attention& op, Inputs inputs, const TensorType& type);

// reductions.cpp
Tensor compute(const op::Pool& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::Softmax& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::SoftmaxMean& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::Normalize& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::RunningSum& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::Reduce& op, Inputs inputs, const TensorType& type);
std::vector<Tensor> compute(const op::TopK& op, Inputs inputs, const TensorType& type);

// selections.cpp
Tensor compute(const op::Scatter& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::SampleSum& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::Sample& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::Nms& op, Inputs inputs, const TensorType& type);

// movement.cpp
Tensor compute(const op::Resize& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::Gather& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::Pad& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::Concat& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::Reshape& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::Transpose& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::Slice& op, Inputs inputs, const TensorType& type);
Tensor compute(const op::Expand& op, Inputs inputs, const TensorType& type);

inline std::vector<Tensor> compute(const op::Custom& op, Inputs inputs, const TensorType&) {
  return op.definition->evaluate(inputs);
}

/// Applies a fused epilogue to `result`, which stands in for `operands[0]`.
inline Tensor apply_epilogue(const Expression& epilogue, const Tensor& result, Inputs operands) {
  std::vector<Tensor> all(operands.begin(), operands.end());
  all[0] = result;
  return epilogue.empty() ? result : compute(op::Elementwise{epilogue}, all, result.type());
}

/// Row-major strides, but 0 where the extent is 1.
Strides broadcast_strides(const Shape& shape);
/// Converts a flat row-major `index` in `shape` to an offset under `strides`.
std::int64_t offset_of(std::int64_t index, const Shape& shape, const Strides& strides);
Tensor broadcast(const Tensor& tensor, const Shape& shape);

/// Views a shape as [outer, extent, inner], to address the 1-D lines that run along `axis`.
struct Lines {
  Lines(const Shape& shape, int axis)
      : outer(element_count({shape.begin(), shape.begin() + axis})),
        extent(shape[axis]),
        inner(element_count({shape.begin() + axis + 1, shape.end()})) {}

  std::int64_t count() const { return outer * inner; }
  std::int64_t offset(std::int64_t line, std::int64_t i) const {
    return (line / inner * extent + i) * inner + line % inner;
  }

  std::int64_t outer;
  std::int64_t extent;
  std::int64_t inner;
};

/// Like `dispatch`, but skips float16, which no graph value has.
template <typename Body>
void dispatch_value(DataType type, Body&& body) {
  dispatch(type, [&]<typename T>(std::type_identity<T> tag) {
    if constexpr (!std::is_same_v<T, Half>) {
      body(tag);
    }
  });
}

}  // namespace framejet::reference
