#pragma once

#include <cstdint>
#include <string>

#include "compiler/plan/plan.hpp"

namespace framejet {

/// With what was fused into it: "Conv 3x3 + silu + add".
std::string describe_operation(const Op& any);

std::int64_t multiply_adds(const Graph& graph, const Node& node);

/// What a step must read and write, if it touches each element once.
std::int64_t min_traffic_bytes(const Plan& plan, const Step& step, int batch);

}  // namespace framejet
