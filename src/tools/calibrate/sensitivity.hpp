#pragma once

// How much each group of layers suffers from INT8, and which are better left out of it.

#include <functional>
#include <span>
#include <vector>

#include "compiler/quant/quantize.hpp"

namespace framejet {

/// `graph` with a further, last input of one gate for each group. A gate of 1 quantises that
/// group's tensors and weights, and one of 0 leaves them exact. So one engine runs every trial.
Graph with_gates(Graph graph, std::span<const ScaleGroup> groups, std::span<const float> scales);

struct GroupSensitivity {
  double squared_error = 0;  ///< With this group alone in INT8. Those of several roughly add up.
  double work = 0;           ///< Its share of the model's multiply-adds,
  double traffic = 0;        ///< and of the elements of all groups.
  bool is_int8 = true;
};

struct FallbackLimits {
  double tolerance = 0;
  double max_fallback_work = 0;  ///< For getting to half of the tolerance.
};

/// Takes groups out of INT8, those with the most error for their cost first. It spends more than it
/// has to spare only to get below the tolerance; and if even a sixth of the work is too little for
/// that, accuracy comes first. `measure` gives the squared error of the groups as they then are.
void choose_float_fallbacks(std::span<GroupSensitivity> groups, const FallbackLimits& limits,
                            const std::function<double()>& measure);

}  // namespace framejet
