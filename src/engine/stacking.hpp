#pragma once

// Splits the public API's batched tensors into a backend's single items, and joins them again.

#include <span>
#include <vector>

#include "engine/backend.hpp"
#include "framejet/engine.hpp"

namespace framejet {

std::vector<TensorInfo> declared_ports(const Graph& graph, std::span<const Port> ports);

using NamedTypes = std::map<std::string, TensorType>;

NamedTypes types_of(const NamedTensors& tensors);
NamedTypes types_of(const NamedViews& views);

template <typename Named>
InputShapes shapes_of(const Named& inputs) {
  InputShapes shapes;
  for (const auto& [name, type] : types_of(inputs)) {
    shapes[name] = type.shape;
  }
  return shapes;
}

/// The inputs' batch size. On a mismatch, throws a ModelError that says what `ports` expect.
std::int64_t count_items(std::span<const TensorInfo> ports, const NamedTypes& inputs);

/// Throws as count_items does. All items share a scalar input.
std::vector<Item> split_items(std::span<const TensorInfo> ports, const NamedTensors& inputs);
/// A view of `count` items of shape `one` from `stack`, with a new leading axis of items.
TensorView view_of_items(TensorView stack, const Shape& one, std::int64_t first,
                         std::int64_t count);

/// The type of one or more items' outputs, concatenated along their first axis.
TensorType stacked_type(const TensorInfo& port, std::span<const Shape> shapes);
/// Concatenates one or more items' outputs along their first axis, in the types of `ports`.
std::vector<Tensor> stack_items(std::span<const TensorInfo> ports, std::span<const Item> items);

}  // namespace framejet
