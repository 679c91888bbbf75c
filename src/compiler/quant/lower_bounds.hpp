#pragma once

#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// By value: a number that none of its elements is below, or -inf. It knows the usual activations,
/// and follows them through sums and moves.
std::vector<double> find_lower_bounds(const Graph& graph);

}  // namespace framejet
