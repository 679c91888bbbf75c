#include <algorithm>

#include "compiler/onnx/call.hpp"
#include "compiler/onnx/rows.hpp"

namespace framejet::onnx {
namespace {

using enum Function;
using Reduction = op::Reduce::Kind;
using Axes = std::vector<int>;

/// A reduction that keeps the reduced axes with extent 1.
using Reducer = ValueId (*)(Call& call, ValueId x, const Axes& axes);

template <Reduction kKind>
ValueId plain(Call& call, ValueId x, const Axes& axes) {
  if (axes.empty()) {
    return x;
  }
  const DataType type = call.element(x);
  const ValueId numbers = type == DataType::kBool ? call.cast(x, DataType::kUint8) : x;
  return call.cast(call.add(op::Reduce{kKind, axes}, {numbers}), type);
}

constexpr Reducer kSum = plain<Reduction::kSum>;

ValueId sum_of_squares(Call& call, ValueId x, const Axes& axes) {
  return kSum(call, call.apply(kMul, {x, x}), axes);
}

ValueId l1_norm(Call& call, ValueId x, const Axes& axes) {
  return kSum(call, call.apply(kAbs, {x}), axes);
}

ValueId l2_norm(Call& call, ValueId x, const Axes& axes) {
  return call.apply(kSqrt, {sum_of_squares(call, x, axes)});
}

ValueId log_sum(Call& call, ValueId x, const Axes& axes) {
  return call.apply(kLog, {kSum(call, x, axes)});
}

ValueId log_sum_exp(Call& call, ValueId x, const Axes& axes) {
  // Clipping the maximum keeps infinite inputs from giving NaN.
  const ValueId largest = call.clip(plain<Reduction::kMax>(call, x, axes), -3e38, 3e38);
  const ValueId powers = call.apply(kExp, {call.apply(kSub, {x, largest})});
  return call.apply(kAdd, {log_sum(call, powers, axes), largest});
}

ValueId apply_keepdims(Call& call, ValueId reduced, const Axes& axes) {
  Shape shape = call.shape(reduced);
  if (!call.flag("keepdims", true)) {
    std::for_each(axes.rbegin(), axes.rend(), [&](int axis) { shape.erase(shape.begin() + axis); });
  }
  return call.reshape(reduced, shape);
}

template <Reducer kReducer>
Outputs reduce(Call& call) {
  std::optional<Integers> listed = call.find_integers("axes", 1).value_or(Integers{});
  if (!call.flag("noop_with_empty_axes") && listed->empty()) {
    listed.reset();
  }
  Axes axes = resolve_axes(listed, call.rank(call.input(0)));
  std::ranges::sort(axes);
  return {apply_keepdims(call, kReducer(call, call.input(0), axes), axes)};
}

template <Reduction kKind>
Outputs global_pool(Call& call) {
  Axes axes = identity_order(call.rank(call.input(0)));
  std::erase_if(axes, [](int axis) { return axis < 2; });
  return {plain<kKind>(call, call.input(0), axes)};
}

template <Reduction kKind>
Outputs find_position(Call& call) {
  const ValueId x = call.input(0);
  const int axis = call.axis(0);
  const op::Reduce find{kKind, {axis}};
  if (!call.flag("select_last_index")) {
    return {apply_keepdims(call, call.add(find, {x}), {axis})};
  }
  const std::int64_t last = call.shape(x)[axis] - 1;
  const ValueId from_end = call.add(find, {call.slice(x, {axis, last, last + 1, -1})});
  return {apply_keepdims(call, call.apply(kSub, {static_cast<double>(last), from_end}), {axis})};
}

Outputs top_k(Call& call) {
  const ValueId x = call.input(0);
  const int axis = call.axis(-1);
  const bool largest = call.flag("largest", true);
  call.flag("sorted");  // Ignored: the results are always sorted.
  if (call.has_input(1) && !call.is_constant(call.input(1)) && call.is_ragged_along(x, axis)) {
    return best_rows(call, x, call.input(1), largest);
  }
  const Integers count = call.has_input(1) ? call.integers("k", 1) : Integers{call.integer("k")};
  if (count.size() != 1) {
    throw ModelError("its 'k' has {} numbers, not 1", count.size());
  }
  return call.add_node(op::TopK{axis, count[0], largest}, {x});
}

ValueId softmax_along(Call& call, ValueId x, int axis) { return call.add(op::Softmax{axis}, {x}); }

ValueId log_softmax_along(Call& call, ValueId x, int axis) {
  const ValueId shifted = call.apply(kSub, {x, plain<Reduction::kMax>(call, x, {axis})});
  return call.apply(kSub, {shifted, log_sum(call, call.apply(kExp, {shifted}), {axis})});
}

ValueId hardmax_along(Call& call, ValueId x, int axis) {
  const ValueId places = call.along_axis(call.arange(call.shape(x)[axis]), axis, call.rank(x));
  const ValueId best = call.add(op::Reduce{Reduction::kArgMax, {axis}}, {x});
  return call.cast(call.apply(kEqual, {places, best}), call.element(x));
}

/// Before opset 13, Softmax, LogSoftmax and Hardmax flatten all axes from `axis` on.
template <ValueId (*kAlong)(Call&, ValueId, int)>
Outputs softmax_like(Call& call) {
  const ValueId x = call.input(0);
  const int axis = call.axis(call.opset() < 13 ? 1 : -1);
  const ValueId rows = call.opset() < 13 ? call.merge_axes(x, axis, call.rank(x)) : x;
  const ValueId result = kAlong(call, rows, axis);
  return {call.reshape(result, call.shape(x))};
}

Outputs lp_normalization(Call& call) {
  const ValueId x = call.input(0);
  const std::int64_t order = call.integer("p", 2);
  if (order != 1 && order != 2) {
    throw ModelError("its 'p' is {}, not 1 or 2", order);
  }
  const ValueId norm = (order == 1 ? l1_norm : l2_norm)(call, x, {call.axis(-1)});
  return {call.apply(kSelect, {call.apply(kEqual, {norm, 0.0}), 0.0, call.apply(kDiv, {x, norm})})};
}

/// Shifts `x` by `shift` elements towards the end of `axis`, and fills the gap with `fill`.
ValueId delayed(Call& call, ValueId x, int axis, std::int64_t shift, double fill) {
  return call.slice(call.pad(x, axis, shift, 0, fill), {axis, 0, call.shape(x)[axis]});
}

ValueId running_product(Call& call, ValueId x, int axis) {
  for (std::int64_t shift = 1; shift < call.shape(x)[axis]; shift *= 2) {
    x = call.apply(kMul, {x, delayed(call, x, axis, shift, 1)});
  }
  return x;
}

template <bool kMultiplies>
Outputs cumulate(Call& call) {
  ValueId x = call.input(0);
  const int axis = resolve_axis(call.constant_number<std::int64_t>(1), call.rank(x));
  const bool is_reversed = call.flag("reverse");
  x = is_reversed ? call.flip(x, axis) : x;
  x = call.flag("exclusive") ? delayed(call, x, axis, 1, kMultiplies ? 1 : 0) : x;
  x = kMultiplies ? running_product(call, x, axis) : call.add(op::RunningSum{axis}, {x});
  return {is_reversed ? call.flip(x, axis) : x};
}

constexpr Operator kReductionOperators[] = {
    {"ArgMax", find_position<Reduction::kArgMax>},
    {"ArgMin", find_position<Reduction::kArgMin>},
    {"CumProd", cumulate<true>},
    {"CumSum", cumulate<false>},
    {"GlobalAveragePool", global_pool<Reduction::kMean>},
    {"GlobalMaxPool", global_pool<Reduction::kMax>},
    {"Hardmax", softmax_like<hardmax_along>},
    {"LogSoftmax", softmax_like<log_softmax_along>},
    {"LpNormalization", lp_normalization},
    {"ReduceL1", reduce<l1_norm>},
    {"ReduceL2", reduce<l2_norm>},
    {"ReduceLogSum", reduce<log_sum>},
    {"ReduceLogSumExp", reduce<log_sum_exp>},
    {"ReduceMax", reduce<plain<Reduction::kMax>>},
    {"ReduceMean", reduce<plain<Reduction::kMean>>},
    {"ReduceMin", reduce<plain<Reduction::kMin>>},
    {"ReduceProd", reduce<plain<Reduction::kProduct>>},
    {"ReduceSum", reduce<kSum>},
    {"ReduceSumSquare", reduce<sum_of_squares>},
    {"Softmax", softmax_like<softmax_along>},
    {"TopK", top_k},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace framejet::onnx
