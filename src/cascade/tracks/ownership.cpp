#include "cascade/tracks/ownership.hpp"

#include <algorithm>
#include <cmath>

#include "base/geometry.hpp"
#include "cascade/job.hpp"
#include "tracking/box_index.hpp"

namespace framejet {
namespace {

/// The share of a child's area that must lie in its parent's box: a helmet sticks out.
constexpr float kMinContainedShare = 0.5F;
/// Two boxes are one child at this intersection over the smaller: a crop may show only a part.
constexpr float kSameChildShare = 0.5F;
/// Parents with this IoU are one object that the detector reported under two classes.
constexpr float kSameParentOverlap = 0.7F;

// Weights in a parent's score for a child, on top of the share of the child inside its box.
constexpr float kAxisWeight = 0.2F;
constexpr float kNearnessWeight = 0.4F;
constexpr float kUndisputedWeight = 0.5F;
constexpr float kSightingWeight = 0.04F;
constexpr int kMaxWeighedSightings = 3;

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

bool is_same_child(const Box& one, const Box& other) {
  const float shared = area_of(intersection(one, other));
  return shared > 0 && shared >= kSameChildShare * std::min(area_of(one), area_of(other));
}

ChildClaim claim_by(const Roi& parent) {
  return {&parent, parent.object.box, parent.object.label == "person", parent.state};
}

void add_remembered(const StageNode& node, const Roi& parent, Size frame,
                    std::vector<ChildClaim>& claims) {
  if (!parent.state || parent.is_dropped) {
    return;
  }
  for (const TrackState::Child& child : parent.state->children(node, {parent.object.box, frame})) {
    ChildClaim& claim = claims.emplace_back(claim_by(parent));
    claim.box = child.place.box;
    claim.class_id = child.place.class_id;
    claim.sightings = child.sightings;
    claim.was_undisputed = child.state->was_undisputed();
    claim.remembered = child.state;
  }
}

/// Whether two parents have the same child. A person and a non-person, such as a rider and a
/// motorcycle, may both keep it.
bool compete(const ChildClaim& one, const ChildClaim& other) {
  return one.parent != other.parent && one.parent_is_person == other.parent_is_person &&
         one.class_id == other.class_id && is_same_child(one.box, other.box);
}

/// If each parent had its own child before their boxes met, one child is occluded, not a duplicate.
bool is_only_hidden(const ChildClaim& claim, const ChildClaim& rival) {
  return claim.remembered && claim.was_undisputed && rival.was_undisputed;
}

/// Scores a parent for a child. A nearer parent (its box ends lower) occludes the other, so scores
/// more. Past sole ownership and sightings add hysteresis against jitter.
float strength_of(const ChildClaim& claim, const ChildClaim& rival) {
  const Box& child = area_of(claim.box) > area_of(rival.box) ? claim.box : rival.box;
  const float height = std::max({claim.parent_box.height(), rival.parent_box.height(), 1.0F});
  const float nearness = std::max(claim.parent_box.y2 - rival.parent_box.y2, 0.0F) / height;
  const bool is_tracked_duplicate =
      claim.parent_state && !rival.parent_state &&
      iou_of(claim.parent_box, rival.parent_box) >= kSameParentOverlap;
  return containment_of(claim.parent_box, child) + kNearnessWeight * nearness +
         (claim.was_undisputed ? kUndisputedWeight : 0) +
         kSightingWeight * std::min(claim.sightings, kMaxWeighedSightings) +
         (is_tracked_duplicate ? 1 : 0);
}

void mark_undisputed(const std::deque<Roi>& parents, std::span<const ChildClaim> claims) {
  const auto is_open = [](const ChildClaim& claim) { return !claim.was_undisputed; };
  if (std::ranges::none_of(claims, is_open)) {
    return;
  }
  const BoxIndex index(parents, [](const Roi& parent) {
    return has_area(parent.object.box) && !parent.is_dropped ? parent.object.box : Box{};
  });
  for (const ChildClaim& claim : claims) {
    bool is_alone = has_area(intersection(claim.box, claim.parent_box));
    index.for_each_in(claim.box, [&](int other) { is_alone &= &parents[other] == claim.parent; });
    if (is_alone) {
      claim.remembered->mark_undisputed();
    }
  }
}

}  // namespace

float containment_of(const Box& outer, const Box& inner) {
  const float shared = area_of(intersection(outer, inner));
  const float area = area_of(inner);
  if (shared == 0 || shared < kMinContainedShare * area) {
    return 0;
  }
  const float off_axis = std::abs(outer.x1 + outer.x2 - inner.x1 - inner.x2) / outer.width();
  return shared / area - kAxisWeight * std::min(off_axis, 1.0F);
}

void give_children_one_parent(const StageNode& node, Job& job) {
  std::vector<ChildClaim> claims;
  for (const Roi& rival : job.part(node).rivals) {
    add_remembered(node, rival, job.size(), claims);
  }
  for (const Roi& parent : job.rois(node.input)) {
    add_remembered(node, parent, job.size(), claims);
  }
  if (!job.crop) {
    mark_undisputed(job.rois(node.input), claims);
  }
  if (job.rois(node.input).size() < 2 && !job.crop) {
    return;
  }
  for (Roi& roi : job.rois(&node)) {
    ChildClaim& claim = claims.emplace_back(claim_by(*roi.owner));
    claim.box = roi.object.box;
    claim.class_id = roi.object.class_id;
    claim.found = &roi;
  }
  std::erase_if(claims, [](const ChildClaim& claim) { return !has_area(claim.box); });
  const BoxIndex index(claims, &ChildClaim::box);

  for (ChildClaim& claim : claims) {
    index.for_each_in(claim.box, [&](int other) {
      if (claims[other].parent == claim.parent && is_same_child(claim.box, claims[other].box)) {
        claim.sightings = std::max(claim.sightings, claims[other].sightings);
        claim.was_undisputed |= claims[other].was_undisputed;
      }
    });
  }
  // A parent that lost the child beats no other, so a cycle of three cannot orphan the child.
  std::vector<bool> has_lost(claims.size());
  for (std::size_t i = claims.size(); i-- > 0;) {
    const ChildClaim& claim = claims[i];
    index.for_each_in(claim.box, [&](int other) {
      const ChildClaim& rival = claims[other];
      if (!has_lost[other] && compete(claim, rival) && !is_only_hidden(claim, rival) &&
          strength_of(rival, claim) >= strength_of(claim, rival)) {
        has_lost[i] = true;
      }
    });
    if (has_lost[i] && claim.found != nullptr) {
      claim.found->is_dropped = true;
    } else if (has_lost[i]) {
      claim.parent_state->forget_child(node, *claim.remembered);
    }
  }
}

}  // namespace framejet
