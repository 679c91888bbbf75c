#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/plan/plan.hpp"

namespace framejet {

/// A connected set of plan steps that exchange INT8 tensors.
struct Int8Run {
  /// The steps' names. A layout copy is named after the layer that it serves, so the names identify
  /// the same work in a plan with other copies.
  std::set<std::string> names;
  std::vector<ValueId> values;  ///< For PlanOptions::kept_from_int8.
};

/// The connected INT8 regions that could be FP16 instead: those without a plugin.
std::vector<Int8Run> find_int8_runs(const Plan& plan);

}  // namespace framejet
