#pragma once

// There are some 50,000 mixes of tiling, precision and mode, and compiling one takes half a second.
// So a tiling is taken apart into traits, and each trait is run at least once:
//
// - its whole shape (the kernel, the warps or warpgroups, their tiles, the split of the depth), in
//   some precision;
// - its tile, in each precision, since that picks the instruction;
// - its ways of loading and of sharing the work, in each precision;
// - its way of storing, and of fetching a residual, for each type of sum.

#include <set>
#include <string>
#include <vector>

#include "conv_specs.hpp"
#include "engine/cuda/cuda_engine.hpp"

namespace framejet::test {

using Traits = std::set<std::string>;

/// All that full tuning could take for `chain`, at a batch of 1 and at a large one.
std::vector<Tactic> full_candidates(const Chain& chain, const cuda::GpuInfo& gpu);

/// Of every tiling that is offered for any of `specs`.
Traits offered_traits(std::span<const ChainSpec> specs, const cuda::GpuInfo& gpu);

struct Trial {
  ChainSpec spec;
  std::vector<AnyTiling> tilings;
};

struct Coverage {
  /// What it takes, beyond the full shortlists of ragged_specs, to run every trait that is offered
  /// for random_ragged_specs.
  std::vector<Trial> trials;
  Traits traits;  ///< Of both.
};

Coverage plan_coverage(const cuda::GpuInfo& gpu);

}  // namespace framejet::test
