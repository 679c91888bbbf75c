#pragma once

#include <map>

#include "compiler/ir/graph.hpp"
#include "tasks/value_range.hpp"

namespace framejet {

/// For each output of rank 3, by its position. Outputs of one shape can mean different things, and
/// the arithmetic after the last layers tells a score from a coordinate or a class number.
std::map<int, MatrixRanges> find_output_ranges(const Graph& graph);

}  // namespace framejet
