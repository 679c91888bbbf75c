#pragma once

#include "cascade/stage_tree.hpp"

// Decides which parent a child belongs to when several parents' boxes contain it.

namespace framejet {

struct Job;

/// The share of `inner`'s area in `outer`, or 0 if under 0.5, less a penalty for horizontal offset.
/// The penalty breaks the tie when one person stands in front of another.
float containment_of(const Box& outer, const Box& inner);

/// Overlapping parents' crops show the same child twice. The best-scoring parent keeps it; the
/// others drop its ROI or forget it.
void give_children_one_parent(const StageNode& node, Job& job);

}  // namespace framejet
