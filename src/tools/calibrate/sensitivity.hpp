#pragma once

// Sensitivity analysis: finds INT8's error by group of layers, and keeps the worst in float.

#include <functional>
#include <span>
#include <vector>

#include "compiler/quant/quantize.hpp"

namespace framejet {

/// Adds a last input to `graph`, with one gate for each group. A gate of 1 fake-quantises the
/// group's tensors and weights, and 0 leaves them exact, so one engine serves every trial.
Graph with_gates(Graph graph, std::span<const ScaleGroup> groups, std::span<const float> scales);

struct GroupSensitivity {
  double squared_error = 0;  ///< With only this group in INT8. Errors roughly add up.
  double work = 0;           ///< The group's fraction of the model's multiply-adds.
  double traffic = 0;        ///< The group's fraction of all quantised elements.
  bool is_int8 = true;
};

struct FallbackLimits {
  double tolerance = 0;
  /// The fraction of multiply-adds that may leave INT8 to bring the error to `tolerance` / 2.
  double max_fallback_work = 0;
};

/// Moves groups from INT8 to float, most error per cost first. To meet the tolerance it may exceed
/// `max_fallback_work`: first up to a sixth of the multiply-adds, then without limit. `measure`
/// returns the squared error of the current choice.
void choose_float_fallbacks(std::span<GroupSensitivity> groups, const FallbackLimits& limits,
                            const std::function<double()>& measure);

}  // namespace framejet
