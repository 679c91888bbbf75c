#pragma once

#include <cstdint>
#include <vector>

#include "framejet/tensor.hpp"

namespace framejet {

/// In elements.
using Strides = std::vector<std::int64_t>;

/// Where the elements of a batch of tensors lie, counted from a base address: element `index` of
/// item `i` is at `i * item_stride + dot(index, strides)`.
struct Layout {
  DataType element = DataType::kFloat32;  ///< As stored.
  Shape shape;                            ///< Of one item.
  Strides strides;
  std::int64_t item_stride = 0;  ///< 0 for a tensor that all items share.
  /// If above 0, the tensor is float32 and lies on this grid: each stored int8 counts such steps.
  float scale = 0;

  bool operator==(const Layout&) const = default;
};

Strides row_major_strides(const Shape& shape);
/// Row-major items, one right after another.
Layout dense_layout(const TensorType& type);

/// Reads one item at `base` into a dense tensor, which is float32 if the layout has a step.
Tensor gather(const Layout& layout, const std::byte* base);
/// Writes `tensor`, converted to the layout's element type and step, as one item at `base`.
void scatter(const Tensor& tensor, const Layout& layout, std::byte* base);

constexpr std::int64_t divide_up(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace framejet
