#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/backend.hpp"
#include "tasks/stage_plan.hpp"

namespace framejet {

/// Measures a quantised model's outputs against its FP32 outputs, without labels. CalibrationReport
/// defines the measures. Both sets of outputs come from visible_outputs.
class OutputComparer {
 public:
  OutputComparer(std::optional<StagePlan> plan, std::vector<Item> expected);

  // `found` holds the outputs for the same inputs as `expected`, in the same order.
  double squared_error(std::span<const Item> found) const;
  std::optional<double> agreement(std::span<const Item> found) const;

 private:
  std::optional<StagePlan> plan_;
  std::vector<Item> expected_;
  std::vector<std::vector<Detection>> boxes_;  ///< By item; empty if no item has a box.
};

}  // namespace framejet
