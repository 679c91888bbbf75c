#pragma once

// The plain evaluator: it folds constants, and is the oracle for every pass and kernel.

#include <span>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet::reference {

std::vector<Tensor> evaluate(const Op& op, std::span<const Tensor> inputs);

/// One item. `inputs` are in the order of the graph's, with their shapes, and are cast to the
/// values' types. The outputs have the values' types, not the declared ones.
std::vector<Tensor> run(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace framejet::reference
