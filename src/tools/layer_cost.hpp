#pragma once

// What inspect, check and bench report about a layer: its operation, its work and its roofline.

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/plan/plan.hpp"
#include "cuda/stream.hpp"

namespace framejet {

/// The operator's name with its fused epilogue, such as "Conv 3x3 + silu + add".
std::string describe_operation(const Op& any);

std::int64_t multiply_adds(const Graph& graph, const Node& node);

/// Each step's roofline time: the longer of its memory traffic at the measured bandwidth, and its
/// multiply-adds at the GPU's nominal peak.
std::vector<double> roofline_ms(const Plan& plan, int batch, cuda::Stream& stream);

}  // namespace framejet
