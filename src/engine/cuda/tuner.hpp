#pragma once

#include <span>
#include <vector>

#include "engine/cuda/linker.hpp"
#include "engine/cuda_engine.hpp"

namespace framejet {

/// For each of `options.batches`, a launch for each layer: the fastest of its likeliest tactics.
/// Timing runs them on whatever the arena holds, and the winners are kept in the GPU's cache.
std::vector<std::vector<Launch>> tune(std::span<const Layer> layers, const CudaOptions& options,
                                      cuda::Stream& stream, Linker& linker);

}  // namespace framejet
