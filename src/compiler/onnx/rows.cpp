#include "compiler/onnx/rows.hpp"

#include <algorithm>

namespace framejet::onnx {
namespace {

using enum Function;

ValueId as_count(Call& call, ValueId number) {
  return call.cast(call.reshape(number, {}), DataType::kInt64);
}

ValueId with_length(Call& call, ValueId x, int axis, ValueId count) {
  const std::int64_t capacity = call.shape(x)[axis];
  return capacity == 0 ? x : call.mark(x, Ragged{axis, count, capacity});
}

}  // namespace

ValueId first_rows(Call& call, ValueId x, std::int64_t limit) {
  const int axis = call.ragged(x)->axis;
  if (limit >= call.shape(x)[axis]) {
    return x;
  }
  const ValueId count = call.apply(kMin, {call.extent(x, axis), static_cast<double>(limit)});
  return with_length(call, call.slice(call.mark(x, {}), {axis, 0, limit}), axis, count);
}

ValueId rows_before(Call& call, ValueId x, ValueId end) {
  const int axis = call.ragged(x)->axis;
  const ValueId length = call.extent(x, axis);
  const ValueId count = from_start(call, as_count(call, end), length);
  return with_length(call, x, axis, call.clip(count, 0.0, length));
}

Outputs best_rows(Call& call, ValueId x, ValueId k, bool largest) {
  const int axis = call.ragged(x)->axis;
  const std::int64_t capacity = call.shape(x)[axis];
  const std::int64_t limit =
      std::clamp<std::int64_t>(find_upper_bound(call.graph(), k).value_or(capacity), 0, capacity);
  const ValueId count = call.clip(as_count(call, k), 0.0, call.extent(x, axis));
  Outputs outputs = call.add_node(op::TopK{axis, limit, largest}, {x});
  for (ValueId& output : outputs) {
    output = with_length(call, output, axis, count);
  }
  return outputs;
}

ValueId join_rows(Call& call, const Outputs& parts, int axis) {
  Outputs padded;
  for (const ValueId part : parts) {
    const std::optional<Ragged> ragged = call.ragged(part);
    padded.push_back(ragged && ragged->axis == axis ? call.mark(part, {}) : part);
  }
  const ValueId joined = call.concat(padded, axis);

  Outputs extents;
  Integers capacities;
  for (const ValueId part : parts) {
    extents.push_back(call.extent(part, axis));
    capacities.push_back(call.shape(part)[axis]);
  }
  const ValueId lengths = call.stack(extents, 0);
  const ValueId ends = call.add(op::RunningSum{0}, {lengths});
  const ValueId gaps =
      call.apply(kSub, {call.constant(Tensor::of({std::ssize(capacities)}, capacities)), lengths});

  // Each row's source is shifted by the padding of all parts that end before that row.
  const ValueId rows = call.unsqueeze(call.arange(call.shape(joined)[axis]), 1);
  const ValueId passed = call.apply(kSelect, {call.apply(kLessOrEqual, {ends, rows}), gaps, 0.0});
  const ValueId skipped = call.add(op::Reduce{op::Reduce::Kind::kSum, {1}}, {passed});
  const ValueId sources = call.at(call.apply(kAdd, {rows, skipped}), 1, 0);
  const ValueId total = call.at(ends, 0, std::ssize(parts) - 1);
  return call.take(joined, axis, with_length(call, sources, 0, total));
}

}  // namespace framejet::onnx
