#pragma once

// Which of a graph's values lie on a grid of INT8 steps: see base/int8.hpp.

#include <optional>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// Puts its one input on the grid of `scale`.
op::Elementwise quantize_op(float scale);

/// The step of the grid that the node's own arithmetic ends on, or 0.
float result_scale(const Graph& graph, const Node& node);
/// The step, if the node does nothing but quantise its first input.
std::optional<float> as_quantize(const Graph& graph, const Node& node);

/// True if each element of its result is one of its inputs' or zero, so that a grid passes through.
bool preserves_scale(const Op& op);

/// By value: the step of its grid, or 0.
std::vector<float> find_scales(const Graph& graph);

bool is_quantized(const Graph& graph);

}  // namespace framejet
