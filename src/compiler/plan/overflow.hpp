#pragma once

// Float16 ends at 65504, and whether an activation passes that depends on the data. So a few
// kernels check what they store, and a plan is made again with more float32 if one of them reports.

#include <span>
#include <string>
#include <vector>

#include "compiler/plan/plan.hpp"

namespace framejet {

/// Sets Step::checks_overflow on enough steps that an overflow is noticed before it can change an
/// output. An infinity stays infinite or NaN through most layers, so these are few: the last ones
/// before the outputs, and those before an operator that could make it finite again.
void place_overflow_checks(Plan& plan);

/// A tensor that a plan stores as float16, and that comes near or past the end of that range.
struct LargeTensor {
  ValueId value = 0;  ///< For a Widening.
  std::string layer;
  float magnitude = 0;  ///< Infinite if the tensor holds a NaN.
};

/// Runs one item through the FP32 reference evaluator. The results are in running order.
std::vector<LargeTensor> find_large_tensors(const Plan& plan, std::span<const Tensor> inputs);

}  // namespace framejet
