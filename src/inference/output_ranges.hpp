#pragma once

#include <map>

#include "compiler/ir/graph.hpp"
#include "tasks/value_range.hpp"

namespace framejet {

/// Interval analysis of each output of rank 3, by its index. The arithmetic after the last layers
/// distinguishes scores from coordinates and class numbers in outputs of the same shape.
std::map<int, MatrixRanges> find_output_ranges(const Graph& graph);

}  // namespace framejet
