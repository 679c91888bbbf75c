#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/backend.hpp"
#include "tasks/stage_plan.hpp"

namespace framejet {

/// Compares a quantised model's outputs with its FP32 outputs, both trimmed by visible_outputs.
/// CalibrationReport defines the measures.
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
