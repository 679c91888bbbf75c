#pragma once

// Which tactics the tuner times.

#include <span>
#include <string>
#include <vector>

#include "compiler/kernels/tactic.hpp"
#include "compiler/plan/plan.hpp"
#include "engine/cuda/cuda_engine.hpp"

namespace framejet {

/// `share` is the fraction of the network's time that this layer and those identical to it take.
/// Quick tuning tries fewer tactics where that is small.
std::vector<Tactic> list_candidates(const Layer& layer, const CudaOptions& options,
                                    const cuda::GpuInfo& gpu, double share = 1);
std::vector<Tactic> list_candidates(const LayerPair& pair, const CudaOptions& options,
                                    const cuda::GpuInfo& gpu, double share = 1);

struct Candidates {
  /// Those of each of the plan's steps, followed by those of each of `pairs`.
  std::vector<std::vector<Tactic>> tactics;
  std::vector<StepPair> pairs;  ///< The plan's pairs that have a tactic.
};

Candidates list_all_candidates(const Plan& plan, std::span<const Layer> layers,
                               const CudaOptions& options, const cuda::GpuInfo& gpu);

/// Removes hexadecimal literals from an INT8 kernel's source. They are scales and other constants
/// that do not affect its speed, so layers that differ only in them are tuned once.
std::string without_scales(std::string text);

}  // namespace framejet
