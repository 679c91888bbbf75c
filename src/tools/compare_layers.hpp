#pragma once

#include <memory>
#include <vector>

#include "compiler/plan/plan.hpp"
#include "engine/cuda/cuda_engine.hpp"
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

// Each keeps a reference to `plan`.

/// `plan` must be what `options` make of `graph`.
std::unique_ptr<Tracer> make_cuda_tracer(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph,
                                         const CudaOptions& options, const Plan& plan);
std::unique_ptr<Tracer> make_cpu_tracer(const Plan& plan);
/// The reference, with every tensor rounded as a GPU would store it.
std::unique_ptr<Tracer> make_simulating_tracer(const Plan& plan);

/// Compares each step with the reference evaluator, and returns its worst errors over `items`.
std::vector<Check::Layer> compare_layers(const Plan& plan, Tracer& tracer,
                                         std::span<const Item> items);

}  // namespace framejet
