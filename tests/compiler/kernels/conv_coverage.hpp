#pragma once

// There are some 50,000 combinations of tiling, precision and mode, and each takes half a second to
// compile. So a tiling is broken into traits, and each trait runs at least once: its whole shape
// (kernel, warps or warpgroups, tiles and split-K) in some precision; its tile in each precision,
// since that picks the instruction; its ways of loading and of sharing work in each precision; and
// its way of storing and of fetching a residual for each accumulator type.

#include <set>
#include <string>
#include <vector>

#include "conv_specs.hpp"
#include "engine/cuda/cuda_engine.hpp"

namespace framejet::test {

using Traits = std::set<std::string>;

/// The candidates of full tuning for `chain`, at a batch of 1 and at a large batch.
std::vector<Tactic> full_candidates(const Chain& chain, const cuda::GpuInfo& gpu);

/// The traits of every tiling that is offered for any of `specs`.
Traits offered_traits(std::span<const ChainSpec> specs, const cuda::GpuInfo& gpu);

struct Trial {
  ChainSpec spec;
  std::vector<AnyTiling> tilings;
};

struct Coverage {
  /// The extra tilings that cover every trait of random_ragged_specs, beyond the full candidates of
  /// ragged_specs.
  std::vector<Trial> trials;
  Traits traits;  ///< Covered by the candidates and the trials together.
};

Coverage plan_coverage(const cuda::GpuInfo& gpu);

}  // namespace framejet::test
