#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/plan/plan.hpp"

namespace framejet {

/// Steps that are joined by the INT8 tensors that they read and write.
struct Int8Run {
  /// Of the steps. A copy is named after the layer that it is made for, so these also name the same
  /// work in a plan that has other copies.
  std::set<std::string> names;
  std::vector<ValueId> values;  ///< For PlanOptions::kept_from_int8.
};

/// Those that could be FP16 instead, which a plugin's cannot.
std::vector<Int8Run> find_int8_runs(const Plan& plan);

}  // namespace framejet
