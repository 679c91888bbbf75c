#pragma once

#include <memory>
#include <vector>

#include "compiler/plan/plan.hpp"
#include "engine/cuda/cuda_engine.hpp"
#include "framejet/measure.hpp"

namespace framejet {

/// Runs a plan on some device a step at a time, so that what each step makes can be seen.
class Tracer {
 public:
  virtual ~Tracer() = default;

  virtual void start(const Item& inputs) = 0;
  /// Steps come in order. `operands` are what the earlier ones gave, and the constants.
  virtual Item run_step(int step, const Item& operands) = 0;
};

// Each keeps a reference to `plan`.

/// `plan` must be what `options` make of `graph`.
std::unique_ptr<Tracer> make_cuda_tracer(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph,
                                         const CudaOptions& options, const Plan& plan);
std::unique_ptr<Tracer> make_cpu_tracer(const Plan& plan);
/// The reference, with every tensor rounded as a GPU would store it.
std::unique_ptr<Tracer> make_simulating_tracer(const Plan& plan);

/// One for each step, with the worst figures of all `items`.
std::vector<Check::Layer> compare_layers(const Plan& plan, Tracer& tracer,
                                         std::span<const Item> items);

}  // namespace framejet
