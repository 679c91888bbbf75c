#pragma once

#include "compiler/plan/plan.hpp"

namespace framejet::test {

enum class StepOrder { kListed, kLatestFirst };

/// Runs a plan with the reference evaluator, in a host arena that starts out full of NaN. This
/// checks layouts, rounding and buffer reuse without a GPU. Each item has a list of tensors.
std::vector<std::vector<Tensor>> run_in_arena(const Plan& plan,
                                              std::span<const std::vector<Tensor>> items,
                                              StepOrder order = StepOrder::kListed);

}  // namespace framejet::test
