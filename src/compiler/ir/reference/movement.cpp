#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/tensor/convert.hpp"
#include "compiler/ir/reference/operators.hpp"

namespace framejet::reference {
namespace {

Tensor resize_axis(const Tensor& input, const op::Resize::Axis& table) {
  const Lines from(input.shape(), table.axis);
  TensorType type = input.type();
  const std::int64_t extent = type.shape[table.axis] = std::ssize(table.sources) / table.taps;
  Tensor result(type);
  const std::int64_t run_bytes = from.inner * size_bytes(type.element);
  for (std::int64_t run = 0; run < from.outer * extent; ++run) {
    std::byte* to = &result.bytes()[run * run_bytes];
    for (int tap = 0; tap < table.taps; ++tap) {
      const std::int64_t entry = run % extent * table.taps + tap;
      const std::byte* source =
          &input.bytes()[(run / extent * from.extent + table.sources[entry]) * run_bytes];
      if (table.taps == 1) {
        std::memcpy(to, source, run_bytes);
        continue;
      }
      for (std::int64_t i = 0; i < from.inner; ++i) {
        reinterpret_cast<float*>(to)[i] +=
            table.weights[entry] * reinterpret_cast<const float*>(source)[i];
      }
    }
  }
  return result;
}

/// Copies `part` into `whole`, with its first element at `offset`.
void paste(const Tensor& part, Tensor& whole, std::int64_t offset) {
  if (part.size() > 0) {
    scatter(part, {part.element(), part.shape(), row_major_strides(whole.shape())},
            &whole.bytes()[offset * size_bytes(whole.element())]);
  }
}

}  // namespace

Strides broadcast_strides(const Shape& shape) {
  Strides strides = row_major_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    strides[axis] = shape[axis] == 1 ? 0 : strides[axis];
  }
  return strides;
}

std::int64_t offset_of(std::int64_t index, const Shape& shape, const Strides& strides) {
  std::int64_t offset = 0;
  for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    offset += index % shape[axis] * strides[axis];
  }
  return offset;
}

Tensor broadcast(const Tensor& tensor, const Shape& shape) {
  if (tensor.size() == element_count(shape)) {
    return tensor.reshaped(shape);
  }
  Strides strides = broadcast_strides(tensor.shape());
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  return gather({tensor.element(), shape, strides}, tensor.bytes().data());
}

Tensor compute(const op::Resize& op, Inputs inputs, const TensorType&) {
  Tensor result = inputs[0];
  for (const op::Resize::Axis& table : op.axes) {
    result = resize_axis(result, table);
  }
  return result;
}

Tensor compute(const op::Gather& op, Inputs inputs, const TensorType& type) {
  const Tensor& data = inputs[0];
  const Tensor wide = inputs[1].cast(DataType::kInt64);
  const std::span positions = wide.values<std::int64_t>();
  const std::int64_t extent = data.shape()[op.axis];
  Strides strides = broadcast_strides(data.shape());
  const std::int64_t stride = std::exchange(strides[op.axis], 0);
  const int size = size_bytes(type.element);

  Tensor result(type);
  for (std::int64_t i = 0; i < result.size(); ++i) {
    const std::int64_t position =
        std::clamp<std::int64_t>(positions[i] + (positions[i] < 0 ? extent : 0), 0, extent - 1);
    const std::int64_t offset = offset_of(i, type.shape, strides) + position * stride;
    std::memcpy(&result.bytes()[i * size], &data.bytes()[offset * size], size);
  }
  return result;
}

Tensor compute(const op::Pad& op, Inputs inputs, const TensorType& type) {
  Tensor result(type);
  dispatch_value(type.element, [&]<typename T>(std::type_identity<T>) {
    std::ranges::fill(result.values<T>(), convert<T>(op.fill));
  });
  const Strides strides = row_major_strides(type.shape);
  paste(inputs[0], result,
        std::inner_product(strides.begin(), strides.end(), op.before.begin(), std::int64_t{0}));
  return result;
}

Tensor compute(const op::Concat& op, Inputs inputs, const TensorType& type) {
  const std::int64_t stride = row_major_strides(type.shape)[op.axis];
  Tensor result(type);
  std::int64_t start = 0;
  for (const Tensor& input : inputs) {
    paste(input, result, start * stride);
    start += input.shape()[op.axis];
  }
  return result;
}

Tensor compute(const op::Reshape& op, Inputs inputs, const TensorType&) {
  return inputs[0].reshaped(op.shape);
}

Tensor compute(const op::Transpose& op, Inputs inputs, const TensorType& type) {
  const Strides strides = row_major_strides(inputs[0].shape());
  Layout view{type.element, type.shape};
  for (const int axis : op.order) {
    view.strides.push_back(strides[axis]);
  }
  return gather(view, inputs[0].bytes().data());
}

Tensor compute(const op::Slice& op, Inputs inputs, const TensorType& type) {
  Layout view{type.element, type.shape, row_major_strides(inputs[0].shape())};
  const std::int64_t offset = op.start * view.strides[op.axis];
  view.strides[op.axis] *= op.step;
  return gather(view, &inputs[0].bytes()[offset * size_bytes(type.element)]);
}

Tensor compute(const op::Expand& op, Inputs inputs, const TensorType&) {
  return broadcast(inputs[0], op.shape);
}

}  // namespace framejet::reference
