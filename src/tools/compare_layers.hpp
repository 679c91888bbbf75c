#pragma once

#include <vector>

#include "compiler/plan/plan.hpp"
#include "engine/backend.hpp"
#include "framejet/measure.hpp"

namespace framejet {

/// Runs a plan one step at a time, so that each step's outputs can be compared.
class Tracer {
 public:
  virtual ~Tracer() = default;

  virtual void start(const Item& inputs) = 0;
  /// Call it for each step in order. `operands` are the step's inputs: earlier outputs and
  /// constants.
  virtual Item run_step(int step, const Item& operands) = 0;
};

/// Compares each step with the reference evaluator, and returns its worst errors over `items`.
std::vector<Check::Layer> compare_layers(const Plan& plan, Tracer& tracer,
                                         std::span<const Item> items);

}  // namespace framejet
