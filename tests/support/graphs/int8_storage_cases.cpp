#include "support/graphs/graph_cases.hpp"

namespace framejet::test {
namespace {

/// A tensor that is stored as int8, because an INT8 layer reads it.
ValueId stored_as_int8(Net& n, const Shape& shape) {
  const ValueId x = n.conv(n.input({shape[0], 8, shape[2], shape[3]}), shape[1]);
  n.output(n.conv(x, 16, 3));
  return x;
}

void depthwise_int8(Net& n) {
  const ValueId x = stored_as_int8(n, {1, 48, 9, 11});
  n.output(n.conv(n.apply(Function::kAdd, {n.silu(n.conv(x, 48, 3, 1, 48)), x}), 16));
  n.output(n.conv(stored_as_int8(n, {2, 13, 12, 9}), 13, 5, 2, 13));
}

void pooled_int8(Net& n) {
  using enum op::Pool::Kind;
  const op::Window window{{3, 2}, {2, 2}, {1, 2}, {1, 1}, {1, 0}};
  for (const std::int64_t channels : {32, 22}) {
    const ValueId x = stored_as_int8(n, {1, channels, 11, 10});
    n.output(n.conv(n.add(op::Pool{kMax, window}, {x}), 8));
    n.output(n.conv(n.add(op::Pool{kAverage, window}, {x}), 8));
  }
}

void moved_int8(Net& n) {
  const ValueId x = stored_as_int8(n, {1, 32, 2, 3});
  const op::Resize::Axis rows{2, 1, {0, 0, 1, 1}, {1, 1, 1, 1}};
  const op::Resize::Axis columns{3, 2, {0, 1, 1, 2, 2, 2}, {0.7F, 0.3F, 0.4F, 0.6F, 1, 0}};
  n.output(n.conv(n.add(op::Resize{{rows}}, {x}), 8, 3));
  n.output(n.conv(n.add(op::Resize{{rows, columns}}, {x}), 8, 3));
  n.output(n.conv(n.add(op::Pad{{0, 3, 1, 0}, {0, 0, 2, 1}}, {x}), 8, 3));
  n.output(n.conv(n.concat(1, {x, n.slice(x, {1, 3, 21}), x}), 8));
  n.output(n.add(op::Gather{1}, {x, n.input({1, 5, 2, 3}, DataType::kInt32)}));
}

void reduced_int8(Net& n) {
  const ValueId x = stored_as_int8(n, {1, 40, 5, 9});
  n.output(n.conv(n.add(op::Reduce{op::Reduce::Kind::kMean, {2, 3}}, {x}), 8));
  n.output(n.conv(n.add(op::Softmax{1}, {x}), 8));
  const ValueId pixels = n.reshape(x, {1, 40, 45});
  n.output(n.matmul(n.transpose(pixels, {0, 2, 1}), pixels));
}

constexpr GraphCase kInt8StorageCases[] = {
    {"depthwise", depthwise_int8},
    {"pooled", pooled_int8},
    {"moved", moved_int8},
    {"reduced", reduced_int8},
};

}  // namespace

std::span<const GraphCase> int8_storage_cases() { return kInt8StorageCases; }

}  // namespace framejet::test
