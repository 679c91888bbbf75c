#include "graph/onnx/call.hpp"

#include <algorithm>
#include <numeric>

#include "core/words.hpp"

namespace framejet::onnx {

Call::Call(Graph& graph, const FileNode& node, std::int64_t opset,
           std::vector<std::optional<ValueId>> inputs)
    : Builder(graph), node_(node), opset_(opset), inputs_(std::move(inputs)) {
  set_name(node.name);
}

ValueId Call::input(int index) const {
  if (!has_input(index)) {
    throw ModelError("its input {} is missing", index);
  }
  return *inputs_[index];
}

std::vector<ValueId> Call::inputs() const {
  std::vector<ValueId> values{input(0)};
  for (int i = 1; i < input_count(); ++i) {
    values.push_back(input(i));
  }
  return values;
}

Tensor Call::constant_input(int index, DataType type) {
  const Tensor* tensor = graph().constant(input(index));
  if (tensor == nullptr) {
    throw ModelError("its input '{}' depends on the data, and must be constant",
                     node_.inputs[index]);
  }
  return tensor->cast(type);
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
  // These concern only training, types that we lack, or how exactly a sum is rounded.
  constexpr std::string_view kHarmless[] = {
      "consumed_inputs", "is_test",  "momentum", "precision",  "ratio",
      "round_mode",      "saturate", "seed",     "stash_type", "storage_order"};
  for (const auto& [name, attribute] : node_.attributes) {
    if (!read_.contains(&attribute) && std::ranges::count(kHarmless, name) == 0) {
      return name;
    }
  }
  return std::nullopt;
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
  std::vector<int> resolved;
  if (!axes) {
    resolved.resize(rank);
    std::iota(resolved.begin(), resolved.end(), 0);
    return resolved;
  }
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
  constexpr std::int64_t kLimit = 1 << 24;  // Floats count exactly up to here.
  if (!(extent >= 0 && extent <= kLimit)) {
    throw ModelError("an extent of {} is outside 0 to {}", extent, kLimit);
  }
  return static_cast<std::int64_t>(extent);
}

}  // namespace framejet::onnx
