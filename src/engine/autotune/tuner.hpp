#pragma once

#include <span>
#include <vector>

#include "engine/cuda/cuda_engine.hpp"
#include "engine/cuda/schedule.hpp"

namespace framejet {

/// A schedule for each of `options.batches`, of the fastest of each layer's likeliest tactics.
/// Timing runs them on whatever the arena holds, and what it finds is kept in the GPU's cache.
std::vector<Schedule> tune(const Plan& plan, std::span<const Layer> layers,
                           const CudaOptions& options, Dispatcher& dispatcher, Linker& linker);

}  // namespace framejet
