#include "cascade/tracks/track_state.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/boxes.hpp"
#include "tracking/assignment.hpp"

namespace framejet {
namespace {

void clip_to(Size frame, std::vector<Keypoint>& points) {
  for (Keypoint& point : points) {
    point.x = std::clamp(point.x, 0.0F, static_cast<float>(frame.width));
    point.y = std::clamp(point.y, 0.0F, static_cast<float>(frame.height));
  }
}

/// Above 0 for any two: a lone plate is the same plate however far it seems to have moved, and the
/// vote deals with a neighbour's that strays into the crop.
float likeness(const Detection& a, const Detection& b, const Box& parent) {
  const float x = (a.box.x1 + a.box.x2 - b.box.x1 - b.box.x2) / std::max(parent.width(), 1.0F);
  const float y = (a.box.y1 + a.box.y2 - b.box.y1 - b.box.y2) / std::max(parent.height(), 1.0F);
  const float distance = std::hypot(x, y);
  return 1 / (1 + distance) + (a.class_id == b.class_id ? 0.25F : 0.0F);
}

/// Whether it, or a stage below it, has something to become sure of.
bool can_settle(const StageNode& node) {
  using Kind = ModelTraits::Kind;
  return node.config.until || node.traits.kind == Kind::kReadsText ||
         node.traits.kind == Kind::kClassifies ||
         std::ranges::any_of(node.children, [](const StageNode* one) { return can_settle(*one); });
}

}  // namespace

bool has_passed(const Period& period, const std::optional<FrameStamp>& last, const Frame& frame) {
  constexpr double kTimestampError = 0.002;  // Some containers count whole milliseconds.
  return !last || ((period.frames == 1 || frame.index - last->frame >= period.frames) &&
                   frame.time - last->time >= period.seconds - kTimestampError);
}

Object make_object(const StageNode& node, Detection detection) {
  const std::vector<std::string>& labels = node.traits.labels;
  const bool has_label = detection.class_id >= 0 && detection.class_id < std::ssize(labels);
  return {.stage = node.name(),
          .class_id = detection.class_id,
          .label = has_label ? labels[detection.class_id] : "",
          .score = detection.score,
          .box = detection.box,
          .keypoints = std::move(detection.keypoints)};
}

/// What was seen once in many searches was likelier a neighbour's, that strayed into the crop.
bool TrackState::Notes::is_lasting(const StageNode& node, const Child& child) const {
  constexpr int kFewSearches = 4;
  return !node.children.empty() && (child.sightings > 1 || searches <= kFewSearches);
}

void TrackState::Notes::move_to(const ReferenceBox& next) {
  const BoxMotion motion(std::exchange(box, next), next);
  for (Child& child : children) {
    motion.move(child.place);
  }
  for (Keypoint& point : keypoints) {
    motion.move(point);
  }
}

TrackState::Notes* TrackState::notes_at(const StageNode& node, const ReferenceBox& box) {
  const auto found = notes_.find(node.index);
  if (found == notes_.end()) {
    return nullptr;
  }
  found->second.move_to(box);
  return &found->second;
}

const TrackState::Notes* TrackState::notes_of(const StageNode& node) const {
  const auto found = notes_.find(node.index);
  return found != notes_.end() ? &found->second : nullptr;
}

bool TrackState::is_sure(const StageNode& node, float enough) const {
  enough = node.config.until.value_or(enough);
  const Notes* notes = notes_of(node);
  if (notes == nullptr || !node.finds_objects()) {
    return notes != nullptr && notes->ballot && notes->ballot->is_sure(enough);
  }
  return std::ranges::any_of(notes->children, [&](const Child& child) {
    return child.is_present && child.place.score >= enough &&
           std::ranges::all_of(node.children, [&](const StageNode* below) {
             return !can_settle(*below) || child.memory->is_sure(*below, enough);
           });
  });
}

void TrackState::note_attribute(const StageNode& node, Attribute reading, const ReferenceBox& box,
                                double time) {
  Notes& notes = notes_[node.index];
  notes.box = box;
  notes.keypoints = std::exchange(reading.keypoints, {});
  (notes.ballot ? *notes.ballot : notes.ballot.emplace(node.config.vote)).add(reading, time);
}

std::vector<std::shared_ptr<TrackState>> TrackState::note_search(
    const StageNode& node, std::span<const Object* const> found, const ReferenceBox& box) {
  Notes& notes = notes_[node.index];
  notes.move_to(box);
  ++notes.searches;
  notes.found = static_cast<int>(found.size());
  if (node.is_tracked()) {
    return {};
  }
  std::vector<Child>& children = notes.children;
  std::vector<Detection> places;
  places.reserve(found.size());
  std::vector<Pairing> gains;
  gains.reserve(found.size() * children.size());
  for (const Object* object : found) {
    places.push_back({object->box, object->score, object->class_id, object->keypoints});
    const int row = static_cast<int>(places.size()) - 1;
    for (int column = 0; column < std::ssize(children); ++column) {
      gains.push_back({row, column, likeness(places.back(), children[column].place, box.box)});
    }
  }
  const std::vector<int> partners =
      best_assignment(gains, static_cast<int>(found.size()), static_cast<int>(children.size()));

  for (Child& child : children) {
    child.is_present = false;
  }
  std::vector<std::shared_ptr<TrackState>> memories;
  memories.reserve(found.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    Child& child = partners[i] != kUnassigned
                       ? children[partners[i]]
                       : children.emplace_back(Child{.memory = std::make_shared<TrackState>()});
    child = {std::move(places[i]), child.memory, child.sightings + 1, true};
    memories.push_back(child.memory);
  }
  return memories;
}

std::span<const TrackState::Child> TrackState::children(const StageNode& node,
                                                        const ReferenceBox& box) {
  const Notes* notes = notes_at(node, box);
  return notes != nullptr ? notes->children : std::span<const Child>();
}

void TrackState::forget_child(const StageNode& node, const TrackState& child) {
  Notes& notes = notes_[node.index];
  const auto kept =
      std::ranges::find(notes.children, &child, [](const Child& one) { return one.memory.get(); });
  if (kept != notes.children.end()) {
    notes.found = notes.found.value_or(0) - (kept->is_present ? 1 : 0);
    notes.children.erase(kept);
  }
}

void TrackState::recall(const StageNode& node, Object& object, Size frame) {
  const Notes* notes = notes_at(node, {object.box, frame});
  if (notes != nullptr && notes->found) {
    object.searches[node.name()] = *notes->found;
  }
  if (notes != nullptr && notes->ballot && node.config.report) {
    Attribute& attribute = object.attributes[node.name()] = notes->ballot->result();
    attribute.keypoints = notes->keypoints;
    clip_to(frame, attribute.keypoints);
  }
}

TrackState::Recalled TrackState::placed(const StageNode& node, const Child& child, Size frame) {
  Recalled recalled{make_object(node, child.place), child.memory};
  recalled.object.box = clipped(recalled.object.box, frame);
  clip_to(frame, recalled.object.keypoints);
  recalled.object.estimated = true;
  return recalled;
}

std::vector<TrackState::Recalled> TrackState::recall_children(const StageNode& node, const Box& box,
                                                              Size frame) {
  std::vector<Recalled> recalled;
  const Notes* notes = notes_at(node, {box, frame});
  if (notes == nullptr || notes->children.empty()) {
    return recalled;
  }
  for (const Child& child : notes->children) {
    if (child.is_present) {
      recalled.push_back(placed(node, child, frame));
    }
  }
  const auto usual = std::ranges::max_element(notes->children, {}, &Child::sightings);
  if (recalled.empty() && notes->is_lasting(node, *usual)) {
    recalled.push_back(placed(node, *usual, frame));
  }
  return recalled;
}

void TrackState::recall_all(const StageNode& node, Object& object, Size frame) {
  for (const StageNode* below : node.children) {
    recall(*below, object, frame);
    const Notes* notes = notes_of(*below);
    std::vector<Child> children = notes != nullptr ? notes->children : std::vector<Child>();
    std::ranges::stable_sort(children, std::greater<>(), &Child::sightings);
    for (const Child& child : children) {
      if (child.is_present || (&child == children.data() && notes->is_lasting(*below, child))) {
        object.children.push_back(placed(*below, child, frame).object);
        child.memory->recall_all(*below, object.children.back(), frame);
      }
    }
  }
}

}  // namespace framejet
