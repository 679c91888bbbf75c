#pragma once

// Whether an activation exceeds float16's 65504 depends on the data. So a few kernels check the
// values that they store, and after an overflow the engine plans again with more float32.

#include <span>
#include <string>
#include <vector>

#include "compiler/plan/plan.hpp"

namespace framejet {

/// Sets Step::checks_overflow so that any overflow is noticed before it changes an output. Most
/// layers propagate inf and NaN, so only the steps before outputs, and before operators such as
/// sigmoid that could hide an overflow, need a check.
void place_overflow_checks(Plan& plan);

/// A tensor that the plan stores as float16, and whose values approach or exceed that range.
struct LargeTensor {
  ValueId value = 0;  ///< The id to add to a Widening.
  std::string layer;
  float magnitude = 0;  ///< Infinite if the tensor holds a NaN.
};

/// Runs one item in float32 on the CPU, and lists the tensors that risk float16 overflow, in order.
std::vector<LargeTensor> find_large_tensors(const Plan& plan, std::span<const Tensor> inputs);

}  // namespace framejet
