#pragma once

#include <cstdint>
#include <vector>

#include "framejet/tensor.hpp"

namespace framejet {

/// Strides count elements, not bytes.
using Strides = std::vector<std::int64_t>;

/// The memory layout of a batch of tensors. Element `index` of batch item `i` is at offset
/// `i * item_stride + dot(index, strides)`.
struct Layout {
  DataType element = DataType::kFloat32;  ///< The type in memory.
  Shape shape;                            ///< Without the batch axis.
  Strides strides;
  std::int64_t item_stride = 0;  ///< The batch stride; 0 broadcasts one tensor to the batch.
  /// The INT8 quantisation scale (real value = stored int8 * scale), or 0 if not quantised.
  float scale = 0;

  bool operator==(const Layout&) const = default;
};

Strides row_major_strides(const Shape& shape);
Layout dense_layout(const TensorType& type);

/// Copies one batch item from `base` into a dense tensor, and dequantises INT8 to float32.
Tensor gather(const Layout& layout, const std::byte* base);
/// Copies `tensor` to the batch item at `base`, converting or quantising it to the layout's type.
void scatter(const Tensor& tensor, const Layout& layout, std::byte* base);

constexpr std::int64_t divide_up(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace framejet
