// NMS, NonZero and Compress, whose output length depends on the data. See lengths.hpp.

#include <algorithm>
#include <cmath>

#include "compiler/onnx/call.hpp"

namespace framejet::onnx {
namespace {

using enum Function;

/// The int64 indices of a bool vector's true elements.
ValueId true_positions(Call& call, ValueId flags) {
  const std::int64_t capacity = call.shape(flags)[0];
  if (capacity == 0) {
    return call.arange(0);
  }
  const ValueId totals = call.add(op::RunningSum{0}, {call.cast(flags, DataType::kInt32)});
  const ValueId places =
      call.apply(kSelect, {flags, call.apply(kSub, {totals, 1.0}), static_cast<double>(capacity)});
  const ValueId packed = call.add(op::Scatter{0}, {call.filled({DataType::kInt64, {capacity}}, 0),
                                                   places, call.arange(capacity)});
  return call.mark(
      packed, Ragged{0, call.cast(call.at(totals, 0, capacity - 1), DataType::kInt64), capacity});
}

/// Converts flat row-major indices to coordinates in `shape`, as NumPy's unravel_index does.
Outputs coordinates_of(Call& call, ValueId positions, const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  Outputs coordinates;
  for (int axis = 0; axis < rank; ++axis) {
    const auto stride = static_cast<double>(extent_product(shape, axis + 1, rank));
    const ValueId quotient = stride == 1 ? positions : call.apply(kDiv, {positions, stride});
    coordinates.push_back(
        axis == 0 ? quotient : call.apply(kFmod, {quotient, static_cast<double>(shape[axis])}));
  }
  return coordinates;
}

ValueId as_flags(Call& call, ValueId x) {
  const ValueId flags = call.fill_padding(call.cast(x, DataType::kBool), 0);
  return call.reshape(flags, {call.size(flags)});
}

Outputs non_zero(Call& call) {
  const ValueId x = call.input(0);
  const ValueId positions = true_positions(call, as_flags(call, x));
  return {call.stack(coordinates_of(call, positions, call.shape(call.with_rank(x, 1))), 0)};
}

Outputs compress(Call& call) {
  const std::optional<std::int64_t> given = call.find<std::int64_t>("axis");
  const ValueId x = given ? call.input(0) : call.reshape(call.input(0), {call.size(call.input(0))});
  const int axis = resolve_axis(given.value_or(0), call.rank(x));
  const ValueId flags = as_flags(call, call.input(1));
  const std::int64_t count = std::min(call.shape(flags)[0], call.shape(x)[axis]);
  return {call.take(x, axis, true_positions(call, call.slice(flags, {0, 0, count})))};
}

ValueId corners_of(Call& call, ValueId boxes) {
  if (!call.flag("center_point_box")) {
    return boxes;
  }
  const ValueId centres = call.slice(boxes, {2, 0, 2});
  const ValueId halves = call.apply(kMul, {call.slice(boxes, {2, 2, 2}), 0.5});
  return call.concat({call.apply(kSub, {centres, halves}), call.apply(kAdd, {centres, halves})}, 2);
}

Outputs non_max_suppression(Call& call) {
  const ValueId boxes = corners_of(call, call.mark(call.input(0), {}));
  const ValueId scores = call.fill_padding(call.input(1), -HUGE_VAL);
  if (call.rank(scores) != 3) {
    throw ModelError("its scores are {}, not batch x classes x boxes",
                     to_string(call.shape(scores)));
  }
  const std::int64_t most = call.has_input(2) ? call.constant_number<std::int64_t>(2) : 0;
  const op::Nms op{std::clamp<std::int64_t>(most, 0, call.shape(scores)[2]),
                   call.has_input(3) ? call.constant_number<float>(3) : 0,
                   call.has_input(4) ? call.constant_number<float>(4) : -HUGE_VALF};
  const ValueId by_class = call.add(op, {boxes, scores});
  const Shape shape = call.shape(by_class);
  const std::int64_t capacity = element_count(shape);
  const ValueId kept = call.reshape(by_class, {capacity});
  const ValueId is_kept = call.apply(kLessOrEqual, {0.0, kept});

  if (capacity > 0 && capacity == op.count) {  // With one class, all -1 padding is at the end.
    const ValueId count =
        call.add(op::Reduce{op::Reduce::Kind::kSum, {0}}, {call.cast(is_kept, DataType::kInt64)});
    const ValueId rows = call.pad(call.unsqueeze(kept, 1), 1, 2, 0);
    return {call.mark(rows, Ragged{0, call.reshape(count, {}), capacity})};
  }
  const ValueId positions = true_positions(call, is_kept);
  Outputs columns = coordinates_of(call, positions, shape);
  columns[2] = call.take(kept, 0, positions);
  return {call.stack(columns, 1)};
}

constexpr Operator kSelectionOperators[] = {
    {"Compress", compress},
    {"NonMaxSuppression", non_max_suppression},
    {"NonZero", non_zero},
};

}  // namespace

std::span<const Operator> selection_operators() { return kSelectionOperators; }

}  // namespace framejet::onnx
