#include "compiler/ir/ops.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/tensor/layout.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

using Types = std::span<const TensorType>;

void expect_count(Types inputs, std::size_t count) {
  if (inputs.size() != count) {
    throw ModelError("it takes {} inputs, not {}", count, inputs.size());
  }
}

const TensorType& sole(Types inputs) {
  expect_count(inputs, 1);
  return inputs[0];
}

const TensorType& expect_float(const TensorType& type) {
  if (type.element != DataType::kFloat32) {
    throw ModelError("it takes floats, not {}", to_string(type));
  }
  return type;
}

const TensorType& expect_numbers(const TensorType& type) {
  if (type.element == DataType::kBool) {
    throw ModelError("it takes numbers, not {}", to_string(type));
  }
  return type;
}

void expect_rank(const TensorType& type, std::size_t rank) {
  if (type.shape.size() != rank) {
    throw ModelError("it takes {} dimensions, not {}", rank, to_string(type));
  }
}

void expect_positions(const TensorType& type, std::size_t rank) {
  if (type.element != DataType::kInt32 && type.element != DataType::kInt64) {
    throw ModelError("positions must be int32 or int64, not {}", to_string(type));
  }
  expect_rank(type, rank);
}

std::int64_t extent_at(const TensorType& type, int axis) {
  if (axis < 0 || axis >= std::ssize(type.shape)) {
    throw ModelError("{} has no axis {}", to_string(type), axis);
  }
  return type.shape[axis];
}

TensorType with_extent(TensorType type, int axis, std::int64_t extent) {
  extent_at(type, axis);
  type.shape[axis] = extent;
  return type;
}

/// The output's height (side 0) or width (side 1) for a sliding window.
std::int64_t window_count(const op::Window& window, int side, std::int64_t extent, bool round_up) {
  const auto [least, most] =
      std::minmax({window.size[side], window.stride[side], window.dilation[side], 1});
  const auto [min_pad, max_pad] = std::minmax(window.pad_before[side], window.pad_after[side]);
  if (least < 1 || min_pad < 0 || std::max(most, max_pad) > op::kMaxWindowNumber) {
    throw ModelError(
        "a window's size, stride and dilation must be 1 to {0}, and its padding 0 to {0}",
        op::kMaxWindowNumber);
  }
  const std::int64_t reach = (window.size[side] - 1) * window.dilation[side] + 1;
  const std::int64_t padded = extent + window.pad_before[side] + window.pad_after[side];
  const int stride = window.stride[side];
  const std::int64_t room = padded - reach + (round_up ? stride - 1 : 0);
  if (room < 0) {
    throw ModelError("a window of {} does not fit a padded extent of {}", reach, padded);
  }
  const std::int64_t last = room / stride;
  return round_up && last * stride >= extent + window.pad_before[side] ? last : last + 1;
}

TensorType infer(const op::Elementwise& op, Types inputs) {
  Shape shape;
  std::vector<DataType> elements;
  for (const TensorType& input : inputs) {
    shape = broadcast_shape(shape, input.shape);
    elements.push_back(input.element);
  }
  check_expression(op.expression, elements);
  return {op.expression.back().type, shape};
}

/// Throws unless the epilogue keeps the type of `result`, which stands in for `operands[0]`.
const TensorType& check_epilogue(const Expression& epilogue, const TensorType& result,
                                 Types operands) {
  if (!epilogue.empty()) {
    std::vector<TensorType> all(operands.begin(), operands.end());
    all[0] = result;
    if (const TensorType last = infer(op::Elementwise{epilogue}, all); last != result) {
      throw ModelError("the epilogue turns {} into {}", to_string(result), to_string(last));
    }
  }
  return result;
}

TensorType infer(const op::Conv& op, Types inputs) {
  if (op.epilogue.empty() || inputs.size() < 3) {
    expect_count(inputs, 3);
  }
  expect_rank(expect_float(inputs[0]), 4);
  expect_rank(expect_float(inputs[1]), 4);
  const Shape& image = inputs[0].shape;
  const Shape& weights = inputs[1].shape;
  if (op.groups < 1 || weights[1] * op.groups != image[1] || weights[0] % op.groups != 0) {
    throw ModelError("weights of {} in {} groups do not fit an input of {}", to_string(weights),
                     op.groups, to_string(image));
  }
  if (weights[2] != op.window.size[0] || weights[3] != op.window.size[1]) {
    throw ModelError("weights of {} do not fit a window of {}x{}", to_string(weights),
                     op.window.size[0], op.window.size[1]);
  }
  if (expect_float(inputs[2]).shape != Shape{weights[0]}) {
    throw ModelError("a bias of {} does not fit {} channels", to_string(inputs[2]), weights[0]);
  }
  const TensorType result{DataType::kFloat32,
                          {image[0], weights[0], window_count(op.window, 0, image[2], false),
                           window_count(op.window, 1, image[3], false)}};
  return check_epilogue(op.epilogue, result, inputs.subspan(2));
}

TensorType infer(const op::MatMul&, Types inputs) {
  expect_count(inputs, 2);
  const Shape& a = expect_float(inputs[0]).shape;
  const Shape& b = expect_float(inputs[1]).shape;
  if (a.size() < 2 || a.size() != b.size() || a.back() != b.end()[-2]) {
    throw ModelError("matrices of {} and {} cannot be multiplied", to_string(a), to_string(b));
  }
  Shape shape = broadcast_shape({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  shape.insert(shape.end(), {a.end()[-2], b.back()});
  return {DataType::kFloat32, shape};
}

TensorType infer(const op::Attention& op, Types inputs) {
  if (inputs.size() != 4) {
    expect_count(inputs, 3);
  }
  for (const TensorType& input : inputs.first(op.tokens.empty() ? 0 : 3)) {
    expect_rank(input, 4);
    if (input.shape[0] != inputs[0].shape[0] ||
        input.shape[0] * input.shape[2] != std::ssize(op.tokens)) {
      throw ModelError("{} does not hold {} tokens", to_string(input), op.tokens.size());
    }
  }
  TensorType keys = inputs[1];
  extent_at(keys, 1);
  std::swap(keys.shape.end()[-1], keys.shape.end()[-2]);
  const TensorType scores = infer(op::MatMul{}, std::array{inputs[0], keys});
  if (inputs.size() == 4) {
    expect_rank(expect_float(inputs[3]), scores.shape.size());
    if (broadcast_shape(inputs[3].shape, scores.shape) != scores.shape) {
      throw ModelError("a bias of {} does not fit scores of {}", to_string(inputs[3]),
                       to_string(scores));
    }
  }
  return infer(op::MatMul{}, std::array{scores, inputs[2]});
}

TensorType infer(const op::Pool& op, Types inputs) {
  TensorType result = expect_float(sole(inputs));
  expect_rank(result, 4);
  const op::Window& window = op.window;
  for (const int side : {0, 1}) {
    const std::int64_t extent = inputs[0].shape[2 + side];
    result.shape[2 + side] = window_count(window, side, extent, op.round_up);
    for (std::int64_t i = 0; i < result.shape[2 + side]; ++i) {
      const std::int64_t start = i * window.stride[side] - window.pad_before[side];
      const std::int64_t tap = start < 0 ? divide_up(-start, window.dilation[side]) : 0;
      if (tap >= window.size[side] || start + tap * window.dilation[side] >= extent) {
        throw ModelError("a window holds nothing but padding");
      }
    }
  }
  return result;
}

TensorType infer(const op::Resize& op, Types inputs) {
  TensorType result = sole(inputs);
  int previous = -1;
  for (const op::Resize::Axis& table : op.axes) {
    const std::int64_t extent = extent_at(result, table.axis);
    if (table.axis <= previous || table.taps < 1 || table.sources.size() % table.taps != 0 ||
        table.weights.size() != table.sources.size()) {
      throw ModelError("the table of axis {} is out of order or incomplete", table.axis);
    }
    if (!std::ranges::all_of(table.sources, [&](int at) { return at >= 0 && at < extent; })) {
      throw ModelError("it reads outside the {} elements of axis {}", extent, table.axis);
    }
    if (table.taps > 1) {
      expect_float(result);
    } else if (!std::ranges::all_of(table.weights, [](float weight) { return weight == 1; })) {
      throw ModelError("the weights of a single tap must be 1");
    }
    result.shape[table.axis] = std::ssize(table.sources) / table.taps;
    previous = table.axis;
  }
  return result;
}

TensorType infer(const op::Softmax& op, Types inputs) {
  extent_at(sole(inputs), op.axis);
  return expect_float(inputs[0]);
}

TensorType infer(const op::SoftmaxMean& op, Types inputs) {
  expect_count(inputs, 2);
  if (expect_float(inputs[1]).shape != Shape{extent_at(inputs[0], op.axis)}) {
    throw ModelError("weights of {} do not fit axis {} of {}", to_string(inputs[1]), op.axis,
                     to_string(inputs[0]));
  }
  return with_extent(expect_float(inputs[0]), op.axis, 1);
}

TensorType infer(const op::Normalize& op, Types inputs) {
  if (op.epilogue.empty() || inputs.empty()) {
    expect_count(inputs, 1);
  }
  extent_at(inputs[0], op.axis);
  if (!(op.epsilon >= 0)) {
    throw ModelError("epsilon is {}; it must not be negative", op.epsilon);
  }
  return check_epilogue(op.epilogue, expect_float(inputs[0]), inputs);
}

TensorType infer(const op::RunningSum& op, Types inputs) {
  extent_at(sole(inputs), op.axis);
  return expect_numbers(inputs[0]);
}

TensorType infer(const op::Reduce& op, Types inputs) {
  TensorType result = expect_numbers(sole(inputs));
  if (op.axes.empty() ||
      std::ranges::adjacent_find(op.axes, std::greater_equal()) != op.axes.end()) {
    throw ModelError("it needs distinct axes, in rising order");
  }
  for (const int axis : op.axes) {
    result = with_extent(result, axis, 1);
  }
  if (op.kind == op::Reduce::Kind::kArgMax || op.kind == op::Reduce::Kind::kArgMin) {
    if (op.axes.size() != 1 || inputs[0].shape[op.axes[0]] == 0) {
      throw ModelError("a position is found along one axis, which must not be empty");
    }
    result.element = DataType::kInt64;
  }
  return result;
}

std::vector<TensorType> infer(const op::TopK& op, Types inputs) {
  const std::int64_t extent = extent_at(expect_numbers(sole(inputs)), op.axis);
  if (op.count < 0 || op.count > extent) {
    throw ModelError("it cannot take {} of {} elements", op.count, extent);
  }
  const TensorType values = with_extent(inputs[0], op.axis, op.count);
  return {values, {DataType::kInt64, values.shape}};
}

TensorType infer(const op::Gather& op, Types inputs) {
  expect_count(inputs, 2);
  const TensorType& data = inputs[0];
  const TensorType& positions = inputs[1];
  expect_positions(positions, data.shape.size());
  bool fits = extent_at(data, op.axis) > 0 || element_count(positions.shape) == 0;
  for (int axis = 0; axis < std::ssize(data.shape); ++axis) {
    fits &= axis == op.axis || data.shape[axis] == 1 || data.shape[axis] >= positions.shape[axis];
  }
  if (!fits) {
    throw ModelError("positions of {} do not fit data of {}", to_string(positions),
                     to_string(data));
  }
  return {data.element, positions.shape};
}

TensorType infer(const op::Scatter& op, Types inputs) {
  expect_count(inputs, 3);
  const TensorType& data =
      op.kind == op::Scatter::Kind::kReplace ? inputs[0] : expect_numbers(inputs[0]);
  const Shape& places = inputs[1].shape;
  expect_positions(inputs[1], data.shape.size());
  const Shape room = with_extent(data, op.axis, kMaxTensorElements).shape;
  if (inputs[2] != TensorType{data.element, places} || element_count(places) == 0 ||
      !std::ranges::equal(places, room, std::less_equal())) {
    throw ModelError("updates of {} at positions of {} do not fit data of {}", to_string(inputs[2]),
                     to_string(places), to_string(data));
  }
  return data;
}

TensorType infer(const op::Sample&, Types inputs) {
  expect_count(inputs, 3);
  expect_rank(expect_float(inputs[0]), 4);
  expect_rank(expect_float(inputs[1]), 4);
  const Shape& image = inputs[0].shape;
  if (inputs[1] != inputs[2] || inputs[1].shape[0] != image[0] || inputs[1].shape[1] != 1 ||
      image[2] * image[3] == 0) {
    throw ModelError("coordinates of {} and {} do not fit an image of {}", to_string(inputs[1]),
                     to_string(inputs[2]), to_string(image));
  }
  return with_extent(inputs[1], 1, image[1]);
}

TensorType infer(const op::SampleSum& op, Types inputs) {
  expect_count(inputs, 1 + 3 * std::max<std::size_t>(op.levels.size(), 1));
  TensorType result = with_extent(infer(op::Sample{}, inputs.subspan(1, 3)), 3, 1);
  Shape weights{result.shape[0], 1, result.shape[2], 0};
  bool fits = true;
  for (std::size_t level = 0; level < op.levels.size(); ++level) {
    const TensorType samples = infer(op::Sample{}, inputs.subspan(1 + 3 * level, 3));
    fits &= with_extent(samples, 3, 1) == result;
    weights[3] += samples.shape[3];
  }
  if (!fits || expect_float(inputs[0]).shape != weights) {
    throw ModelError("weights of {} do not fit the levels' samples", to_string(inputs[0]));
  }
  return result;
}

TensorType infer(const op::Nms& op, Types inputs) {
  expect_count(inputs, 2);
  expect_rank(expect_float(inputs[1]), 3);
  const Shape& scores = inputs[1].shape;
  if (expect_float(inputs[0]).shape != Shape{scores[0], scores[2], 4} || op.count > scores[2]) {
    throw ModelError("it cannot keep {} boxes of {} with scores of {}", op.count,
                     to_string(inputs[0]), to_string(scores));
  }
  return {DataType::kInt64, {scores[0], scores[1], op.count}};
}

std::vector<TensorType> infer(const op::Custom& op, Types inputs) {
  if (std::ranges::any_of(inputs,
                          [](const auto& type) { return element_count(type.shape) == 0; })) {
    throw ModelError("a plugin takes no empty tensor");
  }
  return op.definition->infer(inputs);
}

TensorType infer(const op::Pad& op, Types inputs) {
  TensorType result = sole(inputs);
  for (const Shape* amounts : {&op.before, &op.after}) {
    expect_rank(result, amounts->size());
    for (std::size_t axis = 0; axis < amounts->size(); ++axis) {
      const std::int64_t amount = (*amounts)[axis];
      if (amount < 0 || amount > kMaxTensorElements) {
        throw ModelError("padding of {} is outside 0 to {}", amount, kMaxTensorElements);
      }
      result.shape[axis] += amount;
    }
  }
  return result;
}

TensorType infer(const op::Concat& op, Types inputs) {
  if (inputs.empty()) {
    throw ModelError("it has no inputs");
  }
  TensorType result = with_extent(inputs[0], op.axis, 0);
  for (const TensorType& input : inputs) {
    if (with_extent(input, op.axis, result.shape[op.axis]) != result) {
      throw ModelError("{} and {} cannot be joined along axis {}", to_string(inputs[0]),
                       to_string(input), op.axis);
    }
    result.shape[op.axis] += input.shape[op.axis];
  }
  return result;
}

TensorType infer(const op::Reshape& op, Types inputs) {
  if (element_count(op.shape) != element_count(sole(inputs).shape)) {
    throw ModelError("{} cannot take the shape {}", to_string(inputs[0]), to_string(op.shape));
  }
  return {inputs[0].element, op.shape};
}

TensorType infer(const op::Transpose& op, Types inputs) {
  expect_rank(sole(inputs), op.order.size());
  TensorType result{inputs[0].element, {}};
  for (const int axis : op.order) {
    result.shape.push_back(extent_at(inputs[0], axis));
    if (std::ranges::count(op.order, axis) != 1) {
      throw ModelError("the order names axis {} twice", axis);
    }
  }
  return result;
}

TensorType infer(const op::Slice& op, Types inputs) {
  const std::int64_t extent = extent_at(sole(inputs), op.axis);
  const auto inside = [&](std::int64_t at) { return at >= 0 && at < extent; };
  const bool bounded = op.step != 0 && op.step >= -kMaxTensorElements &&
                       op.step <= kMaxTensorElements && op.count >= 0 && op.count <= extent;
  if (!bounded ||
      (op.count > 0 && !(inside(op.start) && inside(op.start + (op.count - 1) * op.step)))) {
    throw ModelError("{} elements from {} in steps of {} do not fit an extent of {}", op.count,
                     op.start, op.step, extent);
  }
  return with_extent(inputs[0], op.axis, op.count);
}

TensorType infer(const op::Expand& op, Types inputs) {
  expect_rank(sole(inputs), op.shape.size());
  if (broadcast_shape(inputs[0].shape, op.shape) != op.shape) {
    throw ModelError("{} cannot be expanded to {}", to_string(inputs[0]), to_string(op.shape));
  }
  return {inputs[0].element, op.shape};
}

}  // namespace

op::Transpose op::swap_last_axes(int rank) {
  std::vector<int> order = identity_order(rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return {order};
}

std::string_view name_of(const Op& op) {
  constexpr std::string_view kNames[] = {
      "Conv",    "MatMul",      "Attention", "Elementwise", "Pool",     "Resize",
      "Softmax", "SoftmaxMean", "Normalize", "RunningSum",  "Reduce",   "TopK",
      "Gather",  "Scatter",     "Sample",    "SampleSum",   "Suppress", "Custom",
      "Pad",     "Concat",      "Reshape",   "Transpose",   "Slice",    "Expand"};
  static_assert(std::size(kNames) == std::variant_size_v<Op>);
  const auto* custom = std::get_if<op::Custom>(&op);
  return custom != nullptr ? custom->definition->name() : kNames[op.index()];
}

std::vector<TensorType> infer_types(const Op& op, std::span<const TensorType> inputs) {
  for (const TensorType& input : inputs) {
    element_count(input.shape);
    if (input.element == DataType::kFloat16) {
      throw ModelError("it takes float32, not {}", to_string(input));
    }
  }
  std::vector<TensorType> results = std::visit(
      [&](const auto& known) { return std::vector<TensorType>{infer(known, inputs)}; }, op);
  for (const TensorType& result : results) {
    element_count(result.shape);
  }
  return results;
}

std::vector<int> identity_order(std::size_t count) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<int> inverse_order(const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) {
    inverse[order[axis]] = axis;
  }
  return inverse;
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto extent = result.end() - std::ssize(shorter);
  for (const std::int64_t other : shorter) {
    if (*extent != other && *extent != 1 && other != 1) {
      throw ModelError("the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
    *extent = other == 1 ? *extent : other;
    ++extent;
  }
  return result;
}

}  // namespace framejet
