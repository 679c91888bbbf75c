#include "graph/onnx/lengths.hpp"

#include <algorithm>
#include <cmath>

#include "framejet/error.hpp"
#include "graph/reference.hpp"

namespace framejet::onnx {
namespace {

using enum Function;

/// In a sketch, this number and those after it stand for lengths.
constexpr std::int64_t kFirstMention = -(std::int64_t{1} << 62);

/// A node that reads a ragged value.
struct Reader {
  Builder& builder;
  Lengths& lengths;
  std::vector<ValueId>& operands;
  Shape result;

  std::optional<Ragged> ragged(int operand) const { return lengths.find(operands[operand]); }
};

using Followed = std::optional<Ragged>;

void expect_rows_apart(bool are_apart) {
  if (!are_apart) {
    throw ModelError(
        "it works across an axis whose length depends on the data, as after NonMaxSuppression or "
        "NonZero; only steps that go row by row can follow those");
  }
}

/// For operands that broadcast. Lengths that meet are equal in any model that runs.
Ragged shared_axis(const Reader& reader, std::span<const ValueId> operands) {
  const auto missing_axes = [&](ValueId x) {
    return static_cast<int>(reader.result.size()) - reader.builder.rank(x);
  };
  Followed shared;
  for (const ValueId operand : operands) {
    if (Followed own = reader.lengths.find(operand)) {
      own->axis += missing_axes(operand);
      expect_rows_apart(!shared || shared->axis == own->axis);
      shared = own;
    }
  }
  expect_rows_apart(shared.has_value());
  for (const ValueId operand : operands) {
    const int axis = shared->axis - missing_axes(operand);
    expect_rows_apart(reader.lengths.find(operand) || axis < 0 ||
                      reader.builder.shape(operand)[axis] == 1);
  }
  return *shared;
}

/// For a node whose first operand alone is ragged, along an axis that `is_apart`.
template <typename Test>
Ragged first_operand_if(const Reader& reader, const Test& is_apart) {
  for (int i = 1; i < std::ssize(reader.operands); ++i) {
    expect_rows_apart(!reader.ragged(i));
  }
  expect_rows_apart(is_apart(reader.ragged(0)->axis));
  return *reader.ragged(0);
}

Ragged beside_axis(const Reader& reader, int worked) {
  return first_operand_if(reader, [&](int axis) { return axis != worked; });
}

Followed follow(const op::Elementwise&, Reader& reader) {
  return shared_axis(reader, reader.operands);
}

Followed follow(const op::Concat& op, Reader& reader) {
  const Ragged ragged = shared_axis(reader, reader.operands);
  expect_rows_apart(ragged.axis != op.axis);
  return ragged;
}

Followed follow(const op::Conv&, Reader& reader) {
  return first_operand_if(reader, [](int axis) { return axis == 0; });
}

Followed follow(const op::Pool&, Reader& reader) {
  return first_operand_if(reader, [](int axis) { return axis < 2; });
}

Followed follow(const op::MatMul&, Reader& reader) {
  const int rows = static_cast<int>(reader.result.size()) - 2;
  if (reader.ragged(0) && reader.ragged(0)->axis == rows) {
    return beside_axis(reader, rows + 1);
  }
  const Ragged ragged = shared_axis(reader, reader.operands);
  expect_rows_apart(ragged.axis < rows);
  return ragged;
}

Followed follow(const op::Sample&, Reader& reader) {
  expect_rows_apart(!reader.ragged(0));
  return shared_axis(reader, std::span(reader.operands).subspan(1));
}

Followed follow(const op::Softmax& op, Reader& reader) { return beside_axis(reader, op.axis); }
Followed follow(const op::Normalize& op, Reader& reader) { return beside_axis(reader, op.axis); }
Followed follow(const op::Slice& op, Reader& reader) { return beside_axis(reader, op.axis); }
Followed follow(const op::RunningSum&, Reader& reader) { return reader.ragged(0); }
Followed follow(const op::Expand&, Reader& reader) { return reader.ragged(0); }

Followed follow(const op::Resize& op, Reader& reader) {
  return first_operand_if(reader, [&](int axis) {
    return std::ranges::count(op.axes, axis, &op::Resize::Axis::axis) == 0;
  });
}

Followed follow(const op::Pad& op, Reader& reader) {
  return first_operand_if(reader, [&](int axis) { return op.before[axis] + op.after[axis] == 0; });
}

Followed follow(const op::Transpose& op, Reader& reader) {
  Ragged ragged = *reader.ragged(0);
  ragged.axis = static_cast<int>(std::ranges::find(op.order, ragged.axis) - op.order.begin());
  return ragged;
}

/// The axis must stay outermost among those that it is merged with or split into.
Followed follow(const op::Reshape& op, Reader& reader) {
  Ragged ragged = *reader.ragged(0);
  const Shape from = reader.builder.shape(reader.operands[0]);
  const std::int64_t outer = element_count({from.begin(), from.begin() + ragged.axis});
  std::int64_t product = 1;
  for (ragged.axis = 0; ragged.axis < std::ssize(op.shape); product *= op.shape[ragged.axis++]) {
    if (product == outer && op.shape[ragged.axis] > 1) {
      break;
    }
  }
  expect_rows_apart(ragged.axis < std::ssize(op.shape));
  return ragged;
}

Followed follow(const op::Reduce& op, Reader& reader) {
  using Kind = op::Reduce::Kind;
  if (std::ranges::count(op.axes, reader.ragged(0)->axis) == 0) {
    return reader.ragged(0);
  }
  expect_rows_apart(op.kind != Kind::kMean);
  const bool seeks_largest = op.kind == Kind::kMax || op.kind == Kind::kArgMax;
  const double neutral = op.kind == Kind::kSum       ? 0
                         : op.kind == Kind::kProduct ? 1
                         : seeks_largest             ? -HUGE_VAL
                                                     : HUGE_VAL;
  reader.operands[0] = reader.lengths.fill_rest(reader.builder, reader.operands[0], neutral);
  return std::nullopt;
}

Followed follow(const op::TopK& op, Reader& reader) {
  using Kind = op::Reduce::Kind;
  return follow(op::Reduce{op.largest ? Kind::kMax : Kind::kMin, {op.axis}}, reader);
}

/// For positions in a ragged axis, where a negative one counts from the end of what is filled.
void count_from_start(Reader& reader, int axis) {
  Builder& builder = reader.builder;
  const ValueId given = builder.cast(reader.operands[1], DataType::kInt64);
  const ValueId length = reader.lengths.extent(builder, reader.operands[0], axis);
  reader.operands[1] = builder.apply(
      kSelect, {builder.apply(kLess, {given, 0.0}), builder.apply(kAdd, {given, length}), given});
}

Followed follow(const op::Gather& op, Reader& reader) {
  Builder& builder = reader.builder;
  const Followed data = reader.ragged(0);
  const Followed rows = reader.ragged(1);
  if (data && data->axis != op.axis) {
    expect_rows_apart((!rows || rows->axis == data->axis) &&
                      reader.result[data->axis] == builder.shape(reader.operands[0])[data->axis]);
    return data;
  }
  if (data) {
    count_from_start(reader, op.axis);
  }
  return rows;
}

Followed follow(const op::Scatter& op, Reader& reader) {
  const Followed data = reader.ragged(0);
  expect_rows_apart((!data || data->axis == op.axis) && (reader.ragged(1) || !reader.ragged(2)));
  const Followed rows = reader.ragged(1);
  if (data) {
    count_from_start(reader, op.axis);
    reader.operands[1] = reader.lengths.mark(reader.builder, reader.operands[1], rows);
  }
  const auto out_of_range = static_cast<double>(reader.result[op.axis]);
  reader.operands[1] = reader.lengths.fill_rest(reader.builder, reader.operands[1], out_of_range);
  return data;
}

template <typename Other>
Followed follow(const Other&, Reader&) {
  expect_rows_apart(false);
  return std::nullopt;
}

/// Whether the node gives the same for a made-up number as for the length that it stands for.
bool only_moves_extents(const Graph& graph, const Op& op, std::span<const ValueId> operands) {
  const auto* elementwise = std::get_if<op::Elementwise>(&op);
  if (elementwise == nullptr) {
    return std::holds_alternative<op::Reshape>(op) || std::holds_alternative<op::Slice>(op) ||
           std::holds_alternative<op::Concat>(op) || std::holds_alternative<op::Resize>(op);
  }
  // PyTorch's export of `expand` looks for extents of -1, and replaces them.
  const auto is_all_open = [&](ValueId operand) {
    const Tensor* numbers = graph.constant(operand);
    return numbers != nullptr &&
           std::ranges::count(numbers->values<std::int64_t>(), -1) == numbers->size();
  };
  const Function function = elementwise->expression.back().function;
  return function == kSelect || (function == kEqual && std::ranges::any_of(operands, is_all_open));
}

/// The node that makes `x`, but for reshapes.
const Node* find_maker(const Graph& graph, ValueId x) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->outputs[0] == x) {
      if (!std::holds_alternative<op::Reshape>(node->op)) {
        return &*node;
      }
      x = node->inputs[0];
    }
  }
  return nullptr;
}

/// If `x` counts the true elements of a mask, as in an export of `values[mask] = 0`: its size.
std::optional<std::int64_t> find_counted_mask(const Graph& graph, ValueId x) {
  const Node* sum =
      graph.type(x) == TensorType{DataType::kInt64, {1}} ? find_maker(graph, x) : nullptr;
  const auto* reduce = sum != nullptr ? std::get_if<op::Reduce>(&sum->op) : nullptr;
  if (reduce == nullptr || reduce->kind != op::Reduce::Kind::kSum) {
    return std::nullopt;
  }
  const Node* cast = find_maker(graph, sum->inputs[0]);
  const bool is_of_mask = cast != nullptr && std::holds_alternative<op::Elementwise>(cast->op) &&
                          cast->inputs.size() == 1 &&
                          graph.type(cast->inputs[0]).element == DataType::kBool;
  return is_of_mask ? std::optional(element_count(graph.shape(sum->inputs[0]))) : std::nullopt;
}

Shape result_shape(const Graph& graph, const Op& op, std::span<const ValueId> operands) {
  std::vector<TensorType> types;
  for (const ValueId operand : operands) {
    types.push_back(graph.type(operand));
  }
  return infer_types(op, types)[0].shape;
}

}  // namespace

std::optional<std::int64_t> find_upper_bound(const Graph& graph, ValueId x) {
  const Node* node = find_maker(graph, x);
  if (node == nullptr) {
    return std::nullopt;
  }
  const auto* reduce = std::get_if<op::Reduce>(&node->op);
  const auto* elementwise = std::get_if<op::Elementwise>(&node->op);
  if (reduce != nullptr && reduce->kind == op::Reduce::Kind::kMin) {
    node = find_maker(graph, node->inputs[0]);
    if (node == nullptr || !std::holds_alternative<op::Concat>(node->op)) {
      return std::nullopt;
    }
  } else if (elementwise == nullptr || elementwise->expression.back().function != kMin) {
    return std::nullopt;
  }
  for (const ValueId term : node->inputs) {
    const Tensor* number = graph.constant(term);
    if (number != nullptr && number->size() == 1 && number->element() == DataType::kInt64) {
      return number->values<std::int64_t>()[0];
    }
  }
  return std::nullopt;
}

std::optional<Ragged> Lengths::find(ValueId x) const {
  const auto found = ragged_.find(x);
  return found == ragged_.end() ? std::nullopt : std::optional(found->second);
}

ValueId Lengths::mark(Builder& builder, ValueId x, const std::optional<Ragged>& ragged) {
  const Shape shape = builder.shape(x);
  if (!ragged) {
    return find(x) ? builder.add(op::Reshape{shape}, {x}) : x;
  }
  expect_rows_apart(find(x).value_or(*ragged).axis == ragged->axis);
  if (const Tensor* count = builder.graph().constant(ragged->count)) {
    const std::int64_t filled = count->values<std::int64_t>()[0];
    return builder.add(op::Slice{ragged->axis, 0, filled * shape[ragged->axis] / ragged->room},
                       {x});
  }
  // With room for one, the axis could not be told from those that reshaping adds beside it.
  const bool is_tight = shape[ragged->axis] == 1;
  const ValueId marked =
      is_tight ? builder.pad(x, ragged->axis, 0, 1) : builder.add(op::Reshape{shape}, {x});
  ragged_[marked] = {ragged->axis, ragged->count, ragged->room * (is_tight ? 2 : 1)};
  return marked;
}

ValueId Lengths::extent(Builder& builder, ValueId x, int axis) const {
  const std::optional<Ragged> ragged = find(x);
  const auto whole = static_cast<double>(builder.shape(x)[axis]);
  if (!ragged || ragged->axis != axis) {
    return builder.scalar(whole, DataType::kInt64);
  }
  const auto room = static_cast<double>(ragged->room);
  if (whole == room) {
    return ragged->count;
  }
  return whole > room && std::fmod(whole, room) == 0
             ? builder.apply(kMul, {ragged->count, whole / room})
             : builder.apply(kDiv, {builder.apply(kMul, {ragged->count, whole}), room});
}

ValueId Lengths::fill_rest(Builder& builder, ValueId x, double fill) {
  const std::optional<Ragged> ragged = find(x);
  if (!ragged) {
    return x;
  }
  const int axis = ragged->axis;
  const ValueId is_filled =
      builder.apply(kLess, {builder.counting(builder.shape(x)[axis]), extent(builder, x, axis)});
  return builder.apply(kSelect, {builder.along_axis(is_filled, axis, builder.rank(x)), x, fill});
}

ValueId Lengths::shape_of(Builder& builder, ValueId x) {
  Shape shape = builder.shape(x);
  const std::optional<Ragged> ragged = find(x);
  if (!ragged) {
    return builder.constant(Tensor::of({std::ssize(shape)}, shape));
  }
  std::vector<ValueId> extents(shape.size());
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    extents[axis] = extent(builder, x, axis);
  }
  const ValueId list = builder.stack(extents, 0);
  mentions_.push_back({*ragged, shape[ragged->axis]});
  shape[ragged->axis] = kFirstMention + std::ssize(mentions_) - 1;
  sketches_[list] = Tensor::of({std::ssize(shape)}, shape);
  return list;
}

const Lengths::Mention* Lengths::find_mention(std::int64_t number) const {
  return number >= kFirstMention && number < kFirstMention + std::ssize(mentions_)
             ? &mentions_[number - kFirstMention]
             : nullptr;
}

std::optional<RaggedShape> Lengths::find_shape(Builder& builder, ValueId list) const {
  const auto found = sketches_.find(list);
  if (found == sketches_.end()) {
    const Graph& graph = builder.graph();
    const auto room =
        graph.constant(list) == nullptr ? find_counted_mask(graph, list) : std::nullopt;
    return room ? std::optional(RaggedShape{{*room}, Ragged{0, builder.reshape(list, {}), *room}})
                : std::nullopt;
  }
  RaggedShape result;
  for (const std::int64_t number : found->second.values<std::int64_t>()) {
    const Mention* mention = find_mention(number);
    if (mention != nullptr) {
      expect_rows_apart(!result.ragged);
      result.ragged = mention->ragged;
      result.ragged->axis = static_cast<int>(result.shape.size());
    }
    result.shape.push_back(mention != nullptr ? mention->extent : number);
  }
  return result;
}

std::optional<Tensor> Lengths::sketch(const Graph& graph, const Op& op,
                                      std::span<const ValueId> operands) const {
  if (std::ranges::none_of(operands, [&](ValueId x) { return sketches_.contains(x); })) {
    return std::nullopt;
  }
  std::vector<Tensor> tensors;
  for (const ValueId x : operands) {
    if (!sketches_.contains(x) && (graph.constant(x) == nullptr || find(x))) {
      return std::nullopt;
    }
    tensors.push_back(sketches_.contains(x) ? sketches_.at(x) : *graph.constant(x));
  }
  if (element_count(result_shape(graph, op, operands)) > kMaxRank ||
      !only_moves_extents(graph, op, operands)) {
    return std::nullopt;
  }
  return reference::evaluate(op, tensors)[0];
}

std::vector<ValueId> Lengths::add_node(Builder& builder, Op op, std::vector<ValueId> operands) {
  if (const std::optional<Tensor> list = sketch(builder.graph(), op, operands)) {
    if (list->element() != DataType::kInt64 ||
        std::ranges::none_of(list->values<std::int64_t>(),
                             [&](std::int64_t x) { return find_mention(x) != nullptr; })) {
      return {builder.constant(*list)};
    }
    const ValueId result = builder.add(std::move(op), std::move(operands));
    sketches_[result] = *list;
    return {result};
  }

  Followed ragged;
  if (std::ranges::any_of(operands, [&](ValueId x) { return ragged_.contains(x); })) {
    Reader reader{builder, *this, operands, result_shape(builder.graph(), op, operands)};
    ragged = std::visit([&](const auto& known) { return follow(known, reader); }, op);
  }
  std::vector<ValueId> outputs = builder.add_node(std::move(op), std::move(operands));
  for (std::size_t i = 0; ragged && i < outputs.size(); ++i) {
    ragged_[outputs[i]] = *ragged;
  }
  return outputs;
}

}  // namespace framejet::onnx
