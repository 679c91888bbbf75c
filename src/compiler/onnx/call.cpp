#include "compiler/onnx/call.hpp"

#include <algorithm>

#include "base/text/choices.hpp"

namespace framejet::onnx {

ValueId ImportState::weights(const Tensor& tensor) {
  const auto [first, last] = constants.equal_range(tensor.bytes().data());
  for (auto entry = first; entry != last; ++entry) {
    if (graph.shape(entry->second) == tensor.shape()) {
      return entry->second;
    }
  }
  budget.allow_for(tensor);
  const ValueId value = graph.add_constant(tensor);
  if (tensor.size() > 0) {
    constants.emplace(tensor.bytes().data(), value);
  }
  return value;
}

Call::Call(ImportState& state, const FileNode& node, std::string name, std::int64_t opset,
           std::vector<std::optional<ValueId>> inputs, RunSubgraph run_subgraph)
    : Builder(state.graph, name),
      state_(state),
      plain_(state.graph, name),
      node_(node),
      label_(std::move(name)),
      opset_(opset),
      inputs_(std::move(inputs)),
      run_subgraph_(std::move(run_subgraph)) {}

Call Call::nested(const FileNode& node, const Outputs& inputs) const {
  return {state_, node, label_, opset_, {inputs.begin(), inputs.end()}, {}};
}

Outputs Call::add_node(Op op, std::vector<ValueId> operands) {
  state_.budget.spend_on(graph(), op, operands);
  return state_.lengths.add_node(plain_, std::move(op), std::move(operands));
}

ValueId Call::any_input(int index) const {
  if (!has_input(index)) {
    throw ModelError("its input {} is missing", index);
  }
  return *inputs_[index];
}

ValueId Call::input(int index) const {
  if (is_sequence(any_input(index))) {
    throw ModelError("its input {} is a sequence, not a tensor", index);
  }
  return any_input(index);
}

std::optional<ValueId> Call::find_input(int index) const {
  return has_input(index) ? std::optional(input(index)) : std::nullopt;
}

std::vector<ValueId> Call::inputs() const {
  std::vector<ValueId> values{input(0)};
  for (int i = 1; i < input_count(); ++i) {
    values.push_back(input(i));
  }
  return values;
}

Tensor Call::constant_input(int index, DataType type) {
  if (!is_constant(input(index))) {
    throw ModelError("its input '{}' depends on the data, and must be constant",
                     node_.inputs[index]);
  }
  const Tensor& tensor = *graph().constant(input(index));
  state_.budget.spend_ops(tensor.size() / 4096);
  return tensor.cast(type);
}

RaggedShape Call::shape_input(int index) {
  const std::optional<RaggedShape> found =
      has_input(index) ? state_.lengths.find_shape(plain_, input(index)) : std::nullopt;
  return found ? *found : RaggedShape{integers("shape", index)};
}

std::int64_t Call::integer(std::string_view name, std::optional<std::int64_t> fallback) {
  if (const auto number = find<std::int64_t>(name)) {
    return *number;
  }
  if (!fallback) {
    throw ModelError("its attribute '{}' is missing", name);
  }
  return *fallback;
}

double Call::real(std::string_view name, float fallback) {
  return find<float>(name).value_or(fallback);
}

int Call::word(std::string_view name, std::span<const std::string_view> words) {
  const std::string text = find<std::string>(name).value_or("");
  try {
    return text.empty() ? 0 : choose_word(name, text, words);
  } catch (const ConfigError& error) {
    throw ModelError("{}", error.what());
  }
}

int Call::axis(std::optional<std::int64_t> fallback) {
  return resolve_axis(integer("axis", fallback), rank(input(0)));
}

DataType Call::type_attribute(std::string_view name, std::optional<DataType> fallback) {
  const std::int64_t code = fallback ? integer(name, 0) : integer(name);
  const DataType type = fallback && code == 0 ? *fallback : from_type_code(code);
  return is_float(type) ? DataType::kFloat32 : type;
}

std::optional<Integers> Call::find_integers(std::string_view name, int index) {
  if (!has_input(index)) {
    return find<Integers>(name);
  }
  const Tensor tensor = constant_input(index, DataType::kInt64);
  const std::span values = tensor.values<std::int64_t>();
  return Integers(values.begin(), values.end());
}

Integers Call::integers(std::string_view name, int index) {
  if (std::optional<Integers> list = find_integers(name, index)) {
    return *std::move(list);
  }
  throw ModelError("its '{}' is missing", name);
}

std::optional<std::string> Call::unread_attribute() const {
  // Safe to ignore: these only affect training, unsupported types or the precision of sums.
  constexpr std::string_view kHarmless[] = {
      "consumed_inputs", "is_test",  "momentum", "precision",         "ratio",
      "round_mode",      "saturate", "seed",     "softmax_precision", "stash_type"};
  for (const auto& [name, attribute] : node_.attributes) {
    if (!read_.contains(&attribute) && std::ranges::count(kHarmless, name) == 0) {
      return name;
    }
  }
  return std::nullopt;
}

const File& Call::subgraph(std::string_view name) {
  if (const std::optional<Subgraph> body = find<Subgraph>(name)) {
    return **body;
  }
  throw ModelError("its attribute '{}' is missing", name);
}

const Outputs& Call::sequence(int index) const {
  if (!is_sequence(any_input(index))) {
    throw ModelError("its input {} is a tensor, not a sequence", index);
  }
  return state_.sequences.at(any_input(index));
}

ValueId Call::make_sequence(Outputs members) {
  state_.budget.spend_ops(std::ssize(members) / 64);
  const ValueId handle = constant(Tensor({DataType::kFloat32, {0}}));
  state_.sequences[handle] = std::move(members);
  return handle;
}

std::vector<std::int32_t> Call::read_indices(ValueId indices, std::int64_t count) {
  const Tensor numbers = graph().constant(indices)->cast(DataType::kInt64);
  std::vector<std::int32_t> result;
  for (const std::int64_t index : numbers.values<std::int64_t>()) {
    if (index < -count || index >= count) {
      throw ModelError("the index {} is outside an extent of {}", index, count);
    }
    result.push_back(static_cast<std::int32_t>(index < 0 ? index + count : index));
  }
  return result;
}

ValueId Call::take(ValueId x, int axis, ValueId indices) {
  Shape picked = shape(x);
  const std::int64_t count = picked[resolve_axis(axis, rank(x))];
  const Shape index_shape = shape(indices);
  Shape result = picked;
  result.insert(result.erase(result.begin() + axis), index_shape.begin(), index_shape.end());
  if (is_constant(indices) && !is_ragged_along(x, axis)) {
    return reshape(pick(x, axis, read_indices(indices, count)), result);
  }
  picked[axis] = element_count(index_shape);
  const ValueId positions = expand(along_axis(indices, axis, rank(x)), picked);
  return reshape(add(op::Gather{axis}, {x, positions}), result);
}

const Attribute* Call::read(std::string_view name) {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) {
    return nullptr;
  }
  if (const auto* unreadable = std::get_if<Unreadable>(&found->second)) {
    throw ModelError("its attribute '{}' is {}", name, unreadable->what);
  }
  read_.insert(&found->second);
  return &found->second;
}

int resolve_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    throw ModelError("a tensor of {} dimensions has no axis {}", rank, axis);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> resolve_axes(const std::optional<Integers>& axes, int rank) {
  if (!axes) {
    return identity_order(rank);
  }
  std::vector<int> resolved;
  for (const std::int64_t axis : *axes) {
    resolved.push_back(resolve_axis(axis, rank));
    if (std::ranges::count(resolved, resolved.back()) > 1) {
      throw ModelError("it names axis {} twice", resolved.back());
    }
  }
  return resolved;
}

std::int64_t extent_product(const Shape& shape, int first, int last) {
  return element_count({shape.begin() + first, shape.begin() + last});
}

std::int64_t table_extent(double extent) {
  if (!(extent >= 0 && extent <= kMaxTableExtent)) {
    throw ModelError("an extent of {} is outside 0 to {}", extent, kMaxTableExtent);
  }
  return static_cast<std::int64_t>(extent);
}

}  // namespace framejet::onnx
