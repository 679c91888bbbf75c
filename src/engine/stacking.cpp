#include "engine/stacking.hpp"

#include <algorithm>
#include <optional>

#include "framejet/error.hpp"

namespace framejet {
namespace {

std::string describe_ports(std::span<const TensorInfo> ports) {
  std::string text;
  for (const TensorInfo& port : ports) {
    text += fmt::format("{}'{}' ({})", text.empty() ? "" : ", ", port.name, to_string(port.type));
  }
  return text.empty() ? "no inputs" : text;
}

/// Empty for a port without axes.
std::optional<std::int64_t> stacked_count(const TensorInfo& port, const Tensor& tensor) {
  const Shape& one = port.type.shape;
  Shape stacked = one;
  std::optional<std::int64_t> count;
  if (!one.empty() && !tensor.shape().empty()) {
    count = std::max<std::int64_t>(tensor.shape()[0] / one[0], 1);
    stacked[0] *= *count;
  }
  const bool type_fits = tensor.element() == port.type.element ||
                         (is_float(tensor.element()) && is_float(port.type.element));
  if (!type_fits || tensor.shape() != stacked) {
    throw ModelError("the input '{}' is {}; it must be {}{}", port.name, to_string(tensor.type()),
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

InputShapes shapes_of(const NamedTensors& tensors) {
  InputShapes shapes;
  for (const auto& [name, tensor] : tensors) {
    shapes[name] = tensor.shape();
  }
  return shapes;
}

std::vector<Item> split_items(std::span<const TensorInfo> ports, const NamedTensors& inputs) {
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

  std::vector<Item> items(count.value_or(1));
  for (const TensorInfo& port : ports) {
    for (std::int64_t i = 0; i < std::ssize(items); ++i) {
      items[i].push_back(item_of(inputs.at(port.name), port.type.shape, i));
    }
  }
  return items;
}

std::vector<Tensor> stack_items(std::span<const TensorInfo> ports, std::span<const Item> items) {
  std::vector<Tensor> stacks;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    TensorType type{ports[i].type.element, items[0][i].shape()};
    for (const Item& item : items.subspan(1)) {
      Shape added = item[i].shape().empty() ? Shape{1} : item[i].shape();
      type.shape.resize(added.size(), 1);
      added[0] = type.shape[0] += added[0];
      if (added != type.shape) {
        throw ModelError("the items' outputs '{}' differ in shape, so run one item at a time",
                         ports[i].name);
      }
    }
    // Always a copy: an item's output may be one of its inputs, or a constant of the model.
    auto next = stacks.emplace_back(type).bytes().begin();
    for (const Item& item : items) {
      next = std::ranges::copy(item[i].cast(type.element).bytes(), next).out;
    }
  }
  return stacks;
}

}  // namespace framejet
