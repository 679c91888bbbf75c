#pragma once

#include <vector>

#include "compiler/plan/plan.hpp"
#include "cuda/stream.hpp"

namespace framejet {

/// For each step, the least time that it could take: its bytes at the speed of a large copy, which
/// this measures, or its multiply-adds at the GPU's nominal peak, whichever is longer.
std::vector<double> roofline_ms(const Plan& plan, int batch, cuda::Stream& stream);

}  // namespace framejet
