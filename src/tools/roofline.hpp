#pragma once

#include <vector>

#include "compiler/plan/plan.hpp"
#include "cuda/stream.hpp"

namespace framejet {

/// Each step's roofline time: the longer of its memory traffic at the measured bandwidth, and its
/// multiply-adds at the GPU's nominal peak.
std::vector<double> roofline_ms(const Plan& plan, int batch, cuda::Stream& stream);

}  // namespace framejet
