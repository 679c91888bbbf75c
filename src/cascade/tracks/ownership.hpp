#pragma once

#include <memory>
#include <vector>

#include "cascade/stage_tree.hpp"
#include "cascade/tracks/track_state.hpp"

// Decides which parent a child belongs to when several parents' boxes contain it.

namespace framejet {

struct Job;
struct Roi;

/// A candidate parent for a child that was just detected in its box, or that its track remembers.
struct ChildClaim {
  const void* parent = nullptr;  ///< Only a key.
  Box parent_box;
  bool parent_is_person = false;
  std::shared_ptr<TrackState> parent_state;  ///< Null if the parent is untracked.

  Box box;
  int class_id = 0;
  int sightings = 0;  ///< How often the child was found in this parent before.
  bool was_undisputed = false;
  /// Exactly one of these two is set.
  Roi* found = nullptr;
  std::shared_ptr<TrackState> remembered;
};

/// The share of `inner`'s area in `outer`, or 0 if under 0.5, less a penalty for horizontal offset.
/// The penalty breaks the tie when one person stands in front of another.
float containment_of(const Box& outer, const Box& inner);

/// The remembered `node` children of the other parents whose boxes overlap `roi`.
std::vector<ChildClaim> rival_claims(const StageNode& node, Job& job, const Roi& roi);

/// Overlapping parents' crops show the same child twice. The best-scoring parent keeps it; the
/// others drop its ROI or forget it.
void give_children_one_parent(const StageNode& node, Job& job);

}  // namespace framejet
