#pragma once

#include <cstdint>

#include "compiler/plan/plan.hpp"
#include "engine/cuda/cuda_engine.hpp"

namespace framejet {

/// A lower bound on the size of the weights. Their padding is known only after packing.
std::int64_t min_weight_bytes(const Plan& plan);

/// Drops the largest of `options.batches`, if `may_shrink`, until the arena and the weights fit the
/// memory limit. Otherwise throws a ModelError with the need and the limit.
void fit_batches(CudaOptions& options, std::int64_t arena_bytes_per_item,
                 std::int64_t weight_bytes);

}  // namespace framejet
