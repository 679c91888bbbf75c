#include "analytics/track_classes.hpp"

#include <algorithm>

namespace framejet {

void TrackClasses::add_sighting(const Object& object) {
  auto& [classes, is_settled] = tracks_[*object.track];
  if (is_settled) {
    return;
  }
  auto votes =
      std::ranges::find(classes, object.class_id, [](const Votes& one) { return one.choice.id; });
  if (votes == classes.end()) {
    votes = classes.insert(votes, {{object.class_id, object.label}});
  }
  votes->weight += object.score;
  if (votes->weight > classes.front().weight) {
    std::iter_swap(votes, classes.begin());
  }
}

TrackClasses::Class TrackClasses::of(const Object& object) const {
  const auto tally = tracks_.find(*object.track);
  return tally != tracks_.end() ? tally->second.classes.front().choice
                                : Class{object.class_id, object.label};
}

void TrackClasses::settle(Object& object) {
  if (const auto tally = tracks_.find(*object.track); tally != tracks_.end()) {
    tally->second.is_settled = true;
    object.class_id = tally->second.classes.front().choice.id;
    object.label = tally->second.classes.front().choice.label;
  }
}

}  // namespace framejet
