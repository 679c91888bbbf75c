#pragma once

#include <span>
#include <vector>

#include "engine/cuda/cuda_engine.hpp"
#include "engine/cuda/schedule.hpp"

namespace framejet {

/// The autotuner: returns a schedule of the fastest tactics for each of `options.batches`. It times
/// candidates on the arena's current contents, and stores the results in the CodeCache.
std::vector<Schedule> tune(const Plan& plan, std::span<const Layer> layers,
                           const CudaOptions& options, Dispatcher& dispatcher, Linker& linker);

}  // namespace framejet
