#pragma once

// Between the named tensors of the public interface, which stack items, and a backend's items.

#include <span>
#include <vector>

#include "engine/backend.hpp"
#include "framejet/engine.hpp"

namespace framejet {

std::vector<TensorInfo> declared_ports(const Graph& graph, std::span<const Port> ports);
InputShapes shapes_of(const NamedTensors& tensors);

/// Throws a ModelError that says what `ports` expect. All items share an input without axes.
std::vector<Item> split_items(std::span<const TensorInfo> ports, const NamedTensors& inputs);

/// Joins at least one item's outputs along their first axis, in the types of `ports`.
std::vector<Tensor> stack_items(std::span<const TensorInfo> ports, std::span<const Item> items);

}  // namespace framejet
