#include "base/tensor/layout.hpp"

#include <algorithm>

#include "base/dispatch.hpp"
#include "base/int8.hpp"
#include "base/parallel.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

/// Calls `visit(offset)` for each element, in row-major order.
template <typename Visit>
void for_each_offset(const Layout& layout, std::size_t axis, std::int64_t offset, Visit& visit) {
  if (axis == layout.shape.size()) {
    visit(offset);
    return;
  }
  const std::int64_t extent = layout.shape[axis];
  const std::int64_t stride = layout.strides[axis];
  if (axis + 1 == layout.shape.size()) {
    for (std::int64_t i = 0; i < extent; ++i) {
      visit(offset + i * stride);
    }
    return;
  }
  for (std::int64_t i = 0; i < extent; ++i) {
    for_each_offset(layout, axis + 1, offset + i * stride, visit);
  }
}

Tensor quantize_tensor(const Tensor& tensor, float scale) {
  Tensor stored({DataType::kFloat32, tensor.shape()});
  std::ranges::transform(tensor.cast(DataType::kFloat32).values<float>(),
                         stored.values<float>().begin(),
                         [scale](float value) { return quantize_to_int8(value, scale); });
  return stored;
}

}  // namespace

Strides row_major_strides(const Shape& shape) {
  Strides strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Layout dense_layout(const TensorType& type) {
  return {type.element, type.shape, row_major_strides(type.shape), element_count(type.shape)};
}

Tensor gather(const Layout& layout, const std::byte* base) {
  if (layout.scale > 0) {
    Layout stored = layout;
    stored.scale = 0;
    Tensor values = gather(stored, base).cast(DataType::kFloat32);
    for (float& value : values.values<float>()) {
      value *= layout.scale;
    }
    return values;
  }
  Tensor tensor({layout.element, layout.shape});
  dispatch(layout.element, [&]<typename T>(std::type_identity<T>) {
    const T* from = reinterpret_cast<const T*>(base);
    const auto copy_from_axis = [&](std::size_t axis, std::int64_t start, T* to) {
      auto copy = [&](std::int64_t offset) { *to++ = from[offset]; };
      for_each_offset(layout, axis, start, copy);
    };
    T* to = tensor.values<T>().data();
    const std::size_t outer =
        std::ranges::find_if(layout.shape, [](std::int64_t extent) { return extent > 1; }) -
        layout.shape.begin();
    // Large copies use threads: transposing weights dominates a transformer's engine build.
    constexpr std::int64_t kElementsWorthThreads = 1 << 18;
    if (tensor.size() < kElementsWorthThreads || outer + 1 == layout.shape.size()) {
      copy_from_axis(0, 0, to);
      return;
    }
    constexpr std::int64_t kRowsInTask = 16;  // In a transpose, adjacent rows share cache lines.
    const std::int64_t rows = layout.shape[outer];
    parallel_for(divide_up(rows, kRowsInTask), [&](std::int64_t task) {
      for (auto row = task * kRowsInTask; row < std::min(rows, (task + 1) * kRowsInTask); ++row) {
        copy_from_axis(outer + 1, row * layout.strides[outer], to + row * (tensor.size() / rows));
      }
    });
  });
  return tensor;
}

void scatter(const Tensor& tensor, const Layout& layout, std::byte* base) {
  if (tensor.shape() != layout.shape) {
    throw ModelError("a tensor of {} does not fit the shape {}", to_string(tensor.shape()),
                     to_string(layout.shape));
  }
  const Tensor converted =
      (layout.scale > 0 ? quantize_tensor(tensor, layout.scale) : tensor).cast(layout.element);
  dispatch(layout.element, [&]<typename T>(std::type_identity<T>) {
    const T* from = converted.values<T>().data();
    T* to = reinterpret_cast<T*>(base);
    auto copy = [&](std::int64_t offset) { to[offset] = *from++; };
    for_each_offset(layout, 0, 0, copy);
  });
}

}  // namespace framejet
