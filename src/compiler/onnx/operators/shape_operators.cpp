#include <algorithm>
#include <cmath>

#include "base/tensor/layout.hpp"
#include "compiler/onnx/call.hpp"
#include "compiler/onnx/rows.hpp"

namespace framejet::onnx {
namespace {

Outputs identity(Call& call) { return {call.any_input(0)}; }

Outputs dropout(Call& call) {
  if (call.has_input(2) && call.integers("training_mode", 2) != Integers{0}) {
    throw ModelError("it is for training: export the model in evaluation mode");
  }
  if (call.output_count() == 1 || call.opset() < 10) {
    return identity(call);
  }
  return {call.input(0), call.expand(call.scalar(1, DataType::kBool), call.shape(call.input(0)))};
}

template <typename T>
ValueId list_constant(Call& call, const std::vector<T>& list) {
  return call.constant(Tensor::of({std::ssize(list)}, list));
}

Outputs constant_value(Call& call) {
  if (const auto tensor = call.find<Tensor>("value")) {
    return {call.weights(*tensor)};
  }
  if (const auto list = call.find<Integers>("value_ints")) {
    return {list_constant(call, *list)};
  }
  if (const auto list = call.find<std::vector<float>>("value_floats")) {
    return {list_constant(call, *list)};
  }
  if (const auto number = call.find<float>("value_float")) {
    return {call.scalar(*number)};
  }
  if (const auto number = call.find<std::int64_t>("value_int")) {
    return {call.constant(Tensor::of({}, Integers{*number}))};
  }
  throw ModelError("its value is not a dense tensor of numbers");
}

ValueId expand_to_input(Call& call, ValueId x, int index) {
  auto [shape, ragged] = call.shape_input(index);
  const ValueId result = call.expand(x, shape);
  if (!ragged) {
    return result;
  }
  ragged->axis += call.rank(result) - static_cast<int>(shape.size());
  return call.mark(result, ragged);
}

Outputs constant_of_shape(Call& call) {
  const Tensor value = call.find<Tensor>("value").value_or(Tensor({DataType::kFloat32, {}}));
  return {expand_to_input(call, call.constant(value.reshaped({})), 0)};
}

template <typename T>
ValueId range_of(Call& call) {
  const T start = call.constant_number<T>(0);
  const T step = call.constant_number<T>(2);
  const double count = std::ceil((static_cast<double>(call.constant_number<T>(1)) - start) / step);
  std::vector<T> values(table_extent(std::max(count, 0.0)));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<T>(start + static_cast<long double>(i) * step);
  }
  return list_constant(call, values);
}

Outputs range(Call& call) {
  const DataType type = call.element(call.input(0));
  return {call.cast(is_float(type) ? range_of<float>(call) : range_of<std::int64_t>(call), type)};
}

/// A Python-style index: counted from the end if it is negative, then clamped.
std::int64_t clamp_index(std::int64_t index, std::int64_t extent, std::int64_t low,
                         std::int64_t high) {
  return std::max(low, std::min(index < 0 ? index + extent : index, high));
}

Outputs shape_of(Call& call) {
  const std::int64_t rank = call.rank(call.input(0));
  const std::int64_t start = clamp_index(call.integer("start", 0), rank, 0, rank);
  const std::int64_t end = clamp_index(call.integer("end", rank), rank, start, rank);
  return {call.slice(call.shape_of(call.input(0)), {0, start, end - start})};
}

Outputs size_of(Call& call) {
  const op::Reduce product{op::Reduce::Kind::kProduct, {0}};
  return {call.reshape(call.add(product, {call.shape_of(call.input(0))}), {})};
}

Outputs reshape_to(Call& call) {
  const Shape from = call.shape(call.input(0));
  const auto [given, named] = call.shape_input(1);
  Shape to = given;
  if (!call.flag("allowzero")) {
    for (std::size_t axis = 0; axis < std::min(to.size(), from.size()); ++axis) {
      to[axis] = to[axis] == 0 ? from[axis] : to[axis];
    }
  }
  if (const auto open = std::ranges::find(to, -1); open != to.end()) {
    *open = 1;
    *open = element_count(from) / std::max<std::int64_t>(element_count(to), 1);
  }
  const ValueId result = call.reshape(call.input(0), to);
  if (const std::optional<Ragged> found = call.ragged(result);
      named ? !found || found->axis != named->axis : found && given[found->axis] > 0) {
    throw ModelError("it moves or fixes a length that depends on the data");
  }
  return {result};
}

Outputs flatten(Call& call) {
  const Shape shape = call.shape(call.input(0));
  const int rank = call.rank(call.input(0));
  const std::int64_t given = call.integer("axis", 1);
  const int axis = given == rank ? rank : resolve_axis(given, rank);
  return {call.reshape(call.input(0),
                       {extent_product(shape, 0, axis), extent_product(shape, axis, rank)})};
}

Outputs squeeze(Call& call) {
  const Shape from = call.shape(call.input(0));
  const std::optional<Integers> listed = call.find_integers("axes", 1);
  const std::vector<int> axes = resolve_axes(listed, call.rank(call.input(0)));
  Shape to;
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    if (listed ? std::ranges::count(axes, axis) == 0 : from[axis] != 1) {
      to.push_back(from[axis]);
    }
  }
  return {call.reshape(call.input(0), to)};
}

Outputs unsqueeze(Call& call) {
  Shape shape = call.shape(call.input(0));
  const Integers listed = call.integers("axes", 1);
  element_count(Shape(shape.size() + listed.size(), 1));  // Throws if the rank is too large.
  std::vector<int> axes = resolve_axes(listed, static_cast<int>(shape.size() + listed.size()));
  std::ranges::sort(axes);
  for (const int axis : axes) {
    shape.insert(shape.begin() + axis, 1);
  }
  return {call.reshape(call.input(0), shape)};
}

Outputs permute(Call& call) {
  const std::optional<Integers> listed = call.find<Integers>("perm");
  std::vector<int> order = resolve_axes(listed, call.rank(call.input(0)));
  if (!listed) {
    std::ranges::reverse(order);
  }
  return {call.transpose(call.input(0), order)};
}

Outputs expand_to(Call& call) { return {expand_to_input(call, call.input(0), 1)}; }

Outputs tile(Call& call) {
  ValueId x = call.input(0);
  const Integers repeats = call.integers("repeats", 1);
  if (std::ssize(repeats) != call.rank(x)) {
    throw ModelError("{} repeats do not fit {}", repeats.size(), to_string(call.shape(x)));
  }
  for (int axis = 0; axis < call.rank(x); ++axis) {
    if (repeats[axis] == 1) {
      continue;
    }
    Shape tiled = call.shape(x);
    Shape apart = tiled;
    if (tiled[axis] != 1) {
      apart.insert(apart.begin() + axis, 1);
    }
    x = call.reshape(x, apart);
    apart[axis] = repeats[axis];
    x = call.expand(x, apart);
    tiled[axis] *= repeats[axis];
    x = call.reshape(x, tiled);
  }
  return {x};
}

Outputs concat(Call& call) {
  const int axis = call.axis();
  const Outputs parts = call.inputs();
  const auto has_gap = [&](ValueId part) { return call.is_ragged_along(part, axis); };
  return {parts.size() > 1 && std::ranges::any_of(parts, has_gap) ? join_rows(call, parts, axis)
                                                                  : call.concat(parts, axis)};
}

Outputs split(Call& call) {
  const ValueId x = call.input(0);
  const int axis = call.axis(0);
  const std::int64_t extent = call.shape(x)[axis];
  const int parts = call.output_count();
  Integers counts = call.find_integers("split", 1).value_or(Integers{});
  if (counts.empty()) {
    counts.assign(parts, divide_up(extent, parts));
    counts.back() = extent - counts.back() * (parts - 1);
  }
  Outputs outputs;
  std::int64_t start = 0;
  for (const std::int64_t count : counts) {
    outputs.push_back(call.slice(x, {axis, start, count}));
    start += count;
  }
  if (call.integer("num_outputs", parts) != parts || std::ssize(counts) != parts ||
      start != extent) {
    throw ModelError("its parts do not split {} elements among {} outputs", extent, parts);
  }
  return outputs;
}

/// Exporters write "to the end" as INT64_MAX or INT64_MIN, so indices are clamped before any
/// arithmetic that could overflow.
op::Slice resolve_slice(int axis, std::int64_t extent, std::int64_t start, std::int64_t end,
                        std::int64_t step) {
  if (step == 0) {
    throw ModelError("its step is 0");
  }
  step = std::clamp(step, -kMaxTensorElements, kMaxTensorElements);
  const std::int64_t high = step > 0 ? extent : extent - 1;
  start = clamp_index(start, extent, 0, high);
  end = clamp_index(end, extent, step > 0 ? 0 : -1, high);
  const std::int64_t distance = std::max<std::int64_t>(step > 0 ? end - start : start - end, 0);
  const std::int64_t count = std::min(divide_up(distance, std::abs(step)), extent);
  return {axis, start, count, count > 1 ? step : 1};
}

Outputs slice_axes(Call& call) {
  ValueId x = call.input(0);
  const Integers starts = call.integers("starts", 1);
  const std::vector<int> axes = resolve_axes(call.find_integers("axes", 3), call.rank(x));
  const Integers steps = call.find_integers("steps", 4).value_or(Integers(starts.size(), 1));
  if (call.has_input(2) && !call.is_constant(call.input(2)) && starts == Integers{0} &&
      steps == Integers{1} && !axes.empty() && call.is_ragged_along(x, axes[0])) {
    return {rows_before(call, x, call.input(2))};
  }
  const Integers ends = call.integers("ends", 2);
  if (ends.size() != starts.size() || steps.size() != starts.size() ||
      axes.size() < starts.size()) {
    throw ModelError("its starts, ends, axes and steps differ in number");
  }
  for (std::size_t i = 0; i < starts.size(); ++i) {
    x = call.is_ragged_along(x, axes[i]) && starts[i] == 0 && ends[i] >= 0 && steps[i] == 1
            ? first_rows(call, x, ends[i])
            : call.slice(
                  x, resolve_slice(axes[i], call.shape(x)[axes[i]], starts[i], ends[i], steps[i]));
  }
  return {x};
}

std::int64_t read_block_size(Call& call) {
  const std::int64_t block = call.integer("blocksize");
  if (call.rank(call.input(0)) != 4 || block < 1 || block > op::kMaxWindowNumber) {
    throw ModelError("blocks of {} do not fit {}", block, to_string(call.shape(call.input(0))));
  }
  return block;
}

/// True for the mode DCR (depth, column, row), and false for CRD.
bool has_depth_first(Call& call) {
  constexpr std::string_view kModes[] = {"DCR", "CRD"};
  return call.word("mode", kModes) == 0;
}

Outputs depth_to_space(Call& call) {
  const ValueId x = call.input(0);
  const std::int64_t b = read_block_size(call);
  const Shape s = call.shape(x);
  const std::int64_t channels = s[1] / (b * b);
  const ValueId moved =
      has_depth_first(call)
          ? call.transpose(call.reshape(x, {s[0], b, b, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : call.transpose(call.reshape(x, {s[0], channels, b, b, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return {call.reshape(moved, {s[0], channels, s[2] * b, s[3] * b})};
}

Outputs space_to_depth(Call& call) {
  const std::int64_t b = read_block_size(call);
  const Shape s = call.shape(call.input(0));
  const ValueId blocks = call.reshape(call.input(0), {s[0], s[1], s[2] / b, b, s[3] / b, b});
  const ValueId moved = has_depth_first(call) ? call.transpose(blocks, {0, 3, 5, 1, 2, 4})
                                              : call.transpose(blocks, {0, 1, 3, 5, 2, 4});
  return {call.reshape(moved, {s[0], s[1] * b * b, s[2] / b, s[3] / b})};
}

constexpr Operator kShapeOperators[] = {
    {"Concat", concat},
    {"Constant", constant_value},
    {"ConstantOfShape", constant_of_shape},
    {"DepthToSpace", depth_to_space},
    {"Dropout", dropout},
    {"Expand", expand_to},
    {"Flatten", flatten},
    {"Identity", identity},
    {"Range", range},
    {"Reshape", reshape_to},
    {"Shape", shape_of},
    {"Size", size_of},
    {"Slice", slice_axes},
    {"SpaceToDepth", space_to_depth},
    {"Split", split},
    {"Squeeze", squeeze},
    {"Tile", tile},
    {"Transpose", permute},
    {"Unsqueeze", unsqueeze},
};

}  // namespace

std::span<const Operator> shape_operators() { return kShapeOperators; }

}  // namespace framejet::onnx
