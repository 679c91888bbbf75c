#pragma once

#include <cstdint>

#include "compiler/plan/plan.hpp"
#include "engine/cuda/cuda_engine.hpp"

namespace framejet {

/// What the plan's constants take without padding. Only packing them tells the rest.
std::int64_t min_weight_bytes(const Plan& plan);

/// Gives up the largest of `options.batches`, if they may shrink, until the arena and the weights
/// are within the limit. Otherwise throws a ModelError with the need and the limit.
void fit_batches(CudaOptions& options, std::int64_t arena_bytes_per_item,
                 std::int64_t weight_bytes);

}  // namespace framejet
