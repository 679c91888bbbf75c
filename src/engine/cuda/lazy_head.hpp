#pragma once

#include <optional>
#include <vector>

#include "compiler/kernels/pointwise/score_gate.cuh"
#include "engine/cuda/linker.hpp"

namespace framejet {

/// A detector's last steps turn every anchor into a box, though nearly all are then dropped for
/// their score. This is one kernel that can run in their place, for the rows that pass.
///
/// What those steps read is still there after all the others have run: the arena gives a buffer
/// away only to what comes after its readers, and no other step comes after these.
struct LazyHead {
  Tactic tactic;
  std::vector<bool> replaces;  ///< By step.
  int row_axis = 0;
};

/// Nothing unless the plan has one output of many rows, and steps at its end that can be replaced.
std::optional<LazyHead> find_lazy_head(const Plan& plan);

struct LinkedHead : LazyHead {
  Launch launch;

  void enqueue(cuda::Stream& stream, int batch, const ScoreGate& gate) const;
};

std::optional<LinkedHead> link_lazy_head(const Plan& plan, Linker& linker);

}  // namespace framejet
