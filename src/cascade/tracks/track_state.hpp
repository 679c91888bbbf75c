#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "cascade/stage_tree.hpp"
#include "cascade/tracks/reference_box.hpp"
#include "media/frame.hpp"
#include "tracking/vote.hpp"

namespace framejet {

/// When something was done.
struct FrameStamp {
  std::int64_t frame = 0;
  double time = 0;
  std::int64_t serial = 0;  ///< Of the job.
};

/// True also if there was no `last` time.
bool has_passed(const Period& period, const std::optional<FrameStamp>& last, const Frame& frame);

/// An object as `node` reports it.
Object make_object(const StageNode& node, Detection detection);

/// What the stages below one object of a track have learnt of it. Its places are in pixels, and
/// each call that brings the object's box moves them along with that.
class TrackState {
 public:
  /// What decides when a stage runs on the object next.
  struct Schedule {
    std::optional<FrameStamp> last_request;
    bool is_in_flight = false;  ///< Async work is under way.
  };
  struct Child {
    Detection place;  ///< It may lie off the frame.
    std::shared_ptr<TrackState> state;
    int sightings = 0;
    bool is_present = false;  ///< In the last search.
  };
  struct Recalled {
    Object object;
    std::shared_ptr<TrackState> state;
  };

  // For a child: whether it has lain in its parent's box and in no other's.
  bool was_undisputed() const { return was_undisputed_; }
  void mark_undisputed() { was_undisputed_ = true; }

  Schedule& schedule(const StageNode& node) { return stages_[node.index].schedule; }
  /// Whether `node` has reached its `until`, or else `enough`; and the votes below it have too.
  bool is_sure(const StageNode& node, float enough = 0) const;

  void note_attribute(const StageNode& node, Attribute reading, const ReferenceBox& box,
                      double time);
  /// Pairs what a search has `found` with what earlier ones found, and returns the memory of each.
  /// A stage that tracks needs no pairing, and gets none.
  std::vector<std::shared_ptr<TrackState>> note_search(const StageNode& node,
                                                       std::span<const Object* const> found,
                                                       const ReferenceBox& box);
  /// All that the searches of `node` have found and not forgotten.
  std::span<const Child> children(const StageNode& node, const ReferenceBox& box);
  /// For a child that has turned out to be another object's.
  void forget_child(const StageNode& node, const TrackState& child);

  /// Gives `object` the attribute of `node`, or the count of its last search, if there is one.
  void recall(const StageNode& node, Object& object, Size frame);
  /// What the last search found. If that was nothing, a stage with children gives what it has seen
  /// most often, so that a plate's text stays with its vehicle.
  std::vector<Recalled> recall_children(const StageNode& node, const Box& box, Size frame);
  /// All that is known of an `object` of `node`, to any depth.
  void recall_all(const StageNode& node, Object& object, Size frame);

 private:
  struct StageState {
    Schedule schedule;
    std::optional<Vote> vote;
    std::optional<int> found;
    std::vector<Child> children;  ///< No more than one search has found.
    int searches = 0;
    std::vector<Keypoint> keypoints;  ///< Of the latest attribute.
    ReferenceBox box;                 ///< The one that the children and keypoints lie in.

    void move_to(const ReferenceBox& next);
    bool is_lasting(const StageNode& node, const Child& child) const;
  };

  const StageState* state_of(const StageNode& node) const;
  /// Null if there are none.
  StageState* moved_state_of(const StageNode& node, const ReferenceBox& box);
  static Recalled placed(const StageNode& node, const Child& child, Size frame);

  std::map<int, StageState> stages_;  ///< By the stage's index.
  bool was_undisputed_ = false;
};

struct Track {
  const StageNode* node = nullptr;
  std::shared_ptr<TrackState> state = std::make_shared<TrackState>();
  int async_jobs = 0;  ///< Async jobs that are under way for it.

  // As of the last frame that was reported.
  std::optional<Object> last;
  Size frame;
  double first_time = 0;
  double last_time = 0;
  std::optional<Frame> best_crop;
  float best_quality = 0;
};

}  // namespace framejet
