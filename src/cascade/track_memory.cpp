#include "cascade/track_memory.hpp"

#include <algorithm>
#include <cmath>

#include "tracking/assignment.hpp"

namespace framejet {
namespace {

/// Between pixels of a frame and fractions of a box in it.
class BoxSpace {
 public:
  explicit BoxSpace(const Box& box)
      : origin_(box), width_(std::max(box.width(), 1.0F)), height_(std::max(box.height(), 1.0F)) {}

  Keypoint into(const Keypoint& point) const {
    return {(point.x - origin_.x1) / width_, (point.y - origin_.y1) / height_, point.score};
  }
  Keypoint out_of(const Keypoint& point, Size frame) const {
    return {std::clamp(origin_.x1 + point.x * width_, 0.0F, static_cast<float>(frame.width)),
            std::clamp(origin_.y1 + point.y * height_, 0.0F, static_cast<float>(frame.height)),
            point.score};
  }

 private:
  Box origin_;
  float width_;
  float height_;
};

template <typename Map>
Detection map_points(Detection detection, Map map) {
  const Keypoint first = map({detection.box.x1, detection.box.y1});
  const Keypoint second = map({detection.box.x2, detection.box.y2});
  detection.box = {first.x, first.y, second.x, second.y};
  std::ranges::transform(detection.keypoints, detection.keypoints.begin(), map);
  return detection;
}

/// Above 0 for any two: a lone plate is the same plate however far it seems to have moved, and the
/// vote deals with a neighbour's that strays into the crop.
float likeness(const Detection& a, const Detection& b) {
  const float distance = std::hypot(a.box.x1 + a.box.x2 - b.box.x1 - b.box.x2,
                                    a.box.y1 + a.box.y2 - b.box.y1 - b.box.y2);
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

bool has_passed(const Period& period, const std::optional<Moment>& last, const Frame& frame) {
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
bool Memory::Notes::is_lasting(const StageNode& node, const Child& child) const {
  constexpr int kFewSearches = 4;
  return !node.children.empty() && (child.sightings > 1 || searches <= kFewSearches);
}

const Memory::Notes* Memory::notes_of(const StageNode& node) const {
  const auto found = notes_.find(node.index);
  return found != notes_.end() ? &found->second : nullptr;
}

bool Memory::is_sure(const StageNode& node, float enough) const {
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

void Memory::note_attribute(const StageNode& node, Attribute reading, const Box& box) {
  for (Keypoint& point : reading.keypoints) {
    point = BoxSpace(box).into(point);
  }
  std::optional<Ballot>& ballot = notes_[node.index].ballot;
  (ballot ? *ballot : ballot.emplace(node.config.vote)).add(reading);
}

std::vector<std::shared_ptr<Memory>> Memory::note_search(const StageNode& node,
                                                         std::span<const Object* const> found,
                                                         const Box& box) {
  Notes& notes = notes_[node.index];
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
    places.push_back(map_points({object->box, object->score, object->class_id, object->keypoints},
                                [&](const Keypoint& point) { return BoxSpace(box).into(point); }));
    const int row = static_cast<int>(places.size()) - 1;
    for (int column = 0; column < std::ssize(children); ++column) {
      gains.push_back({row, column, likeness(places.back(), children[column].place)});
    }
  }
  const std::vector<int> partners =
      best_assignment(gains, static_cast<int>(found.size()), static_cast<int>(children.size()));

  for (Child& child : children) {
    child.is_present = false;
  }
  std::vector<std::shared_ptr<Memory>> memories;
  memories.reserve(found.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    Child& child = partners[i] != kUnassigned
                       ? children[partners[i]]
                       : children.emplace_back(Child{.memory = std::make_shared<Memory>()});
    child = {std::move(places[i]), child.memory, child.sightings + 1, true};
    memories.push_back(child.memory);
  }
  return memories;
}

void Memory::recall(const StageNode& node, Object& object, Size frame) const {
  const Notes* notes = notes_of(node);
  if (notes != nullptr && notes->found) {
    object.searches[node.name()] = *notes->found;
  }
  if (notes != nullptr && notes->ballot && node.config.report) {
    Attribute& attribute = object.attributes[node.name()] = notes->ballot->result();
    for (Keypoint& point : attribute.keypoints) {
      point = BoxSpace(object.box).out_of(point, frame);
    }
  }
}

Memory::Recalled Memory::placed(const StageNode& node, const Child& child, const Box& box,
                                Size frame) {
  const auto to_frame = [&](const Keypoint& point) { return BoxSpace(box).out_of(point, frame); };
  Recalled recalled{make_object(node, map_points(child.place, to_frame)), child.memory};
  recalled.object.estimated = true;
  return recalled;
}

std::vector<Memory::Recalled> Memory::recall_children(const StageNode& node, const Box& box,
                                                      Size frame) const {
  std::vector<Recalled> recalled;
  const Notes* notes = notes_of(node);
  if (notes == nullptr || notes->children.empty()) {
    return recalled;
  }
  for (const Child& child : notes->children) {
    if (child.is_present) {
      recalled.push_back(placed(node, child, box, frame));
    }
  }
  const auto usual = std::ranges::max_element(notes->children, {}, &Child::sightings);
  if (recalled.empty() && notes->is_lasting(node, *usual)) {
    recalled.push_back(placed(node, *usual, box, frame));
  }
  return recalled;
}

void Memory::recall_all(const StageNode& node, Object& object, Size frame) const {
  for (const StageNode* below : node.children) {
    recall(*below, object, frame);
    const Notes* notes = notes_of(*below);
    std::vector<Child> children = notes != nullptr ? notes->children : std::vector<Child>();
    std::ranges::stable_sort(children, std::greater<>(), &Child::sightings);
    for (const Child& child : children) {
      if (child.is_present || (&child == children.data() && notes->is_lasting(*below, child))) {
        object.children.push_back(placed(*below, child, object.box, frame).object);
        child.memory->recall_all(*below, object.children.back(), frame);
      }
    }
  }
}

}  // namespace framejet
