#pragma once

#include <memory>
#include <vector>

#include "cascade/stage_tree.hpp"
#include "cascade/tracks/track_state.hpp"

// Decides which parent a child belongs to when several parents' boxes contain it.

namespace framejet {

struct Job;
struct Roi;

/// A parent's claim on a child that was just detected in it, or that its track remembers.
struct ChildClaim {
  const void* parent = nullptr;  ///< Only compared, never read.
  Box parent_box;
  bool parent_is_person = false;
  std::shared_ptr<TrackState> parent_state;  ///< Null outside a track.

  Box box;
  int class_id = 0;
  int sightings = 0;  ///< How often the child was found in this parent before.
  bool was_undisputed = false;
  /// Exactly one of these two is set.
  Roi* found = nullptr;
  std::shared_ptr<TrackState> remembered;
};

/// The share of `inner` inside `outer`, or 0 if under half. It drops as their vertical centre lines
/// part, which breaks the tie when one person stands in front of another.
float containment_of(const Box& outer, const Box& inner);

/// The children of `node` that other parents remember within the box of `roi`.
std::vector<ChildClaim> rival_claims(const StageNode& node, Job& job, const Roi& roi);

/// Overlapping parents' crops show the same child twice. Keeps the strongest claim, drops the other
/// ROIs, and makes the other tracks forget the child.
void give_children_one_parent(const StageNode& node, Job& job);

}  // namespace framejet
