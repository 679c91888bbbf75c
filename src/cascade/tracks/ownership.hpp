#pragma once

#include <memory>
#include <vector>

#include "cascade/stage_tree.hpp"
#include "cascade/tracks/track_state.hpp"

// Which parent a child belongs to, where the boxes of several hold it.

namespace framejet {

struct Job;
struct Roi;

/// One parent's hold on a child that it has just found, or remembers.
struct ChildClaim {
  const void* parent = nullptr;  ///< It only tells parents apart.
  Box parent_box;
  bool parent_is_person = false;
  std::shared_ptr<TrackState> parent_state;  ///< Null outside a track.

  Box box;
  int class_id = 0;
  int sightings = 0;  ///< How often this parent has found it before.
  bool was_undisputed = false;
  /// One of these two is set, by whether it was just found.
  Roi* found = nullptr;
  std::shared_ptr<TrackState> remembered;
};

/// 0 unless `outer` contains `inner`. Of two that hold as much of it, as when one person stands
/// before another, it is greater for the one whose upright axis is nearer.
float containment_of(const Box& outer, const Box& inner);

/// The children of `node` that other parents remember within the box of `roi`.
std::vector<ChildClaim> rival_claims(const StageNode& node, Job& job, const Roi& roi);

/// The crops of overlapping parents show the same child twice. This leaves it to one of them: the
/// others' subjects are dropped, and their tracks forget it.
void give_children_one_parent(const StageNode& node, Job& job);

}  // namespace framejet
