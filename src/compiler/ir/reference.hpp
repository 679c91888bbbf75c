#pragma once

// The reference evaluator: simple CPU code that folds constants and checks every pass and kernel.

#include <span>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet::reference {

std::vector<Tensor> evaluate(const Op& op, std::span<const Tensor> inputs);

/// Evaluates a graph for one item. `inputs` must have the graph's shapes, and are cast to its
/// types. Outputs that the model declares as float16 are returned as float32.
std::vector<Tensor> run(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace framejet::reference
