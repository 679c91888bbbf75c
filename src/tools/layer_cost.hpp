#pragma once

#include <cstdint>
#include <string>

#include "compiler/plan/plan.hpp"

namespace framejet {

/// The operator's name with its fused epilogue, such as "Conv 3x3 + silu + add".
std::string describe_operation(const Op& any);

std::int64_t multiply_adds(const Graph& graph, const Node& node);

/// The bytes that a step reads and writes if it touches each element once.
std::int64_t min_traffic_bytes(const Plan& plan, const Step& step, int batch);

}  // namespace framejet
