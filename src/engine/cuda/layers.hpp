#pragma once

#include <vector>

#include "kernels/tactic.hpp"
#include "passes/plan.hpp"

namespace framejet {

/// One for each step of the plan.
std::vector<Layer> layers_of(const Plan& plan);

}  // namespace framejet
