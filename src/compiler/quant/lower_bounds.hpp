#pragma once

#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// A lower bound on each value's elements, or -inf, indexed by ValueId. Bounds start at activations
/// such as ReLU and SiLU, and propagate through sums and data movement.
std::vector<double> find_lower_bounds(const Graph& graph);

}  // namespace framejet
