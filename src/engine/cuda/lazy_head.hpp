#pragma once

#include <optional>
#include <vector>

#include "compiler/kernels/pointwise/score_gate.cuh"
#include "engine/cuda/linker.hpp"

namespace framejet {

/// A detector's last steps decode every anchor into a box, though nearly all fail the score
/// threshold. This one kernel replaces those steps, and decodes only the rows that pass.
///
/// Its inputs survive until it runs last: the arena reuses a buffer only in steps that depend on
/// the buffer's readers, and no other step depends on the replaced ones.
struct LazyHead {
  Tactic tactic;
  std::vector<bool> replaces;  ///< By step.
  int row_axis = 0;
};

/// Empty unless the plan has one output with many rows, and last steps that can be replaced.
std::optional<LazyHead> find_lazy_head(const Plan& plan);

}  // namespace framejet
