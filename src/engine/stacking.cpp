#include "engine/stacking.hpp"

#include <algorithm>
#include <optional>

#include "base/tensor/layout.hpp"
#include "base/text/strings.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

std::string describe_ports(std::span<const TensorInfo> ports) {
  return ports.empty() ? "no inputs" : join(ports, ", ", [](const TensorInfo& port) {
    return fmt::format("'{}' ({})", port.name, to_string(port.type));
  });
}

/// How many batch items `given` holds along its first axis. Empty for a scalar input.
std::optional<std::int64_t> stacked_count(const TensorInfo& port, const TensorType& given) {
  const Shape& one = port.type.shape;
  Shape stacked = one;
  std::optional<std::int64_t> count;
  if (!one.empty() && !given.shape.empty()) {
    count = std::max<std::int64_t>(given.shape[0] / one[0], 1);
    stacked[0] *= *count;
  }
  const bool type_fits = given.element == port.type.element ||
                         (is_float(given.element) && is_float(port.type.element));
  if (!type_fits || given.shape != stacked) {
    throw ModelError("the input '{}' is {}; it must be {}{}", port.name, to_string(given),
                     to_string(port.type),
                     one.empty() ? "" : ", or several such along the first axis");
  }
  return count;
}

Tensor item_of(const Tensor& stack, const Shape& shape, std::int64_t index) {
  if (stack.shape() == shape) {
    return stack;
  }
  const std::int64_t size = element_count(shape) * size_bytes(stack.element());
  return Tensor::from_bytes({stack.element(), shape}, stack.bytes().subspan(index * size, size));
}

}  // namespace

std::vector<TensorInfo> declared_ports(const Graph& graph, std::span<const Port> ports) {
  std::vector<TensorInfo> infos;
  for (const Port& port : ports) {
    infos.push_back({port.name, {port.declared, graph.shape(port.value)}});
  }
  return infos;
}

NamedTypes types_of(const NamedTensors& tensors) {
  NamedTypes types;
  for (const auto& [name, tensor] : tensors) {
    types[name] = tensor.type();
  }
  return types;
}

NamedTypes types_of(const NamedViews& views) {
  NamedTypes types;
  for (const auto& [name, view] : views) {
    types[name] = view.type;
  }
  return types;
}

std::int64_t count_items(std::span<const TensorInfo> ports, const NamedTypes& inputs) {
  for (const auto& input : inputs) {
    if (std::ranges::count(ports, input.first, &TensorInfo::name) == 0) {
      throw ModelError("there is no input '{}': the model takes {}", input.first,
                       describe_ports(ports));
    }
  }
  std::optional<std::int64_t> count;
  for (const TensorInfo& port : ports) {
    if (!inputs.contains(port.name)) {
      throw ModelError("the input '{}' is missing: the model takes {}", port.name,
                       describe_ports(ports));
    }
    const std::optional<std::int64_t> own = stacked_count(port, inputs.at(port.name));
    if (count && own && *own != *count) {
      throw ModelError("the input '{}' holds {} items, but those before it hold {}", port.name,
                       *own, *count);
    }
    count = own ? own : count;
  }
  return count.value_or(1);
}

std::vector<Item> split_items(std::span<const TensorInfo> ports, const NamedTensors& inputs) {
  std::vector<Item> items(count_items(ports, types_of(inputs)));
  for (const TensorInfo& port : ports) {
    for (std::int64_t i = 0; i < std::ssize(items); ++i) {
      items[i].push_back(item_of(inputs.at(port.name), port.type.shape, i));
    }
  }
  return items;
}

TensorView view_of_items(TensorView stack, const Shape& one, std::int64_t first,
                         std::int64_t count) {
  if (stack.strides.empty()) {
    stack.strides = row_major_strides(stack.type.shape);
  }
  const std::int64_t item_stride = one.empty() ? 0 : one[0] * stack.strides[0];
  stack.data = static_cast<const std::byte*>(stack.data) +
               first * item_stride * size_bytes(stack.type.element);
  stack.type.shape = one;
  stack.type.shape.insert(stack.type.shape.begin(), count);
  stack.strides.insert(stack.strides.begin(), item_stride);
  return stack;
}

TensorType stacked_type(const TensorInfo& port, std::span<const Shape> shapes) {
  TensorType type{port.type.element, shapes[0]};
  for (const Shape& shape : shapes.subspan(1)) {
    Shape added = shape.empty() ? Shape{1} : shape;
    type.shape.resize(added.size(), 1);
    added[0] = type.shape[0] += added[0];
    if (added != type.shape) {
      throw ModelError("the items' outputs '{}' differ in shape, so run one item at a time",
                       port.name);
    }
  }
  return type;
}

std::vector<Tensor> stack_items(std::span<const TensorInfo> ports, std::span<const Item> items) {
  std::vector<Tensor> stacks;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    std::vector<Shape> shapes(items.size());
    std::ranges::transform(items, shapes.begin(),
                           [&](const Item& item) { return item[i].shape(); });
    const TensorType type = stacked_type(ports[i], shapes);
    // Always a copy: an item's output may be one of its inputs, or a constant of the model.
    auto next = stacks.emplace_back(type).bytes().begin();
    for (const Item& item : items) {
      next = std::ranges::copy(item[i].cast(type.element).bytes(), next).out;
    }
  }
  return stacks;
}

}  // namespace framejet
