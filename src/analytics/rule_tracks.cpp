// The part of RuleEvaluator that follows each track over lines, through zones and into alarms.

#include <algorithm>

#include "analytics/conditions.hpp"
#include "analytics/rule_state.hpp"

namespace framejet {
namespace {

constexpr std::size_t kMaxPendingCrossings = 8;

}  // namespace

void RuleEvaluator::State::count_crossing(TrackStatus& track, Object object,
                                          const Crossing& crossing) {
  const Event::Direction direction = crossing.direction;
  LabelCounts& counts = direction == Event::Direction::kIn ? totals.in : totals.out;
  ++counts[track.class_name()];
  if (rule.config.direction.value_or(direction) == direction &&
      track.passing_cooldown.pass(now(), rule.config.cooldown_seconds)) {
    raise({.time = crossing.time,
           .type = Event::Type::kCrossed,
           .direction = direction,
           .count = sum_of(counts),
           .counts = counts,
           .object = std::move(object)});
  }
}

void RuleEvaluator::State::watch_line(TrackStatus& track, const Object& object,
                                      std::optional<Crossing> crossing,
                                      std::optional<bool> meets_condition) {
  if (crossing && is_wanted(track.usual.id) &&
      track.pending_crossings.size() < kMaxPendingCrossings) {
    track.pending_crossings.push_back(*crossing);
  }
  if (!meets_condition) {
    return;
  }
  for (const Crossing& pending : std::exchange(track.pending_crossings, {})) {
    if (*meets_condition) {
      count_crossing(track, object, pending);
    }
  }
}

void RuleEvaluator::State::enter(TrackStatus& track, const Object& object) {
  track.counted_as = track.class_name();
  track.is_interrupted = false;
  ++totals.in[*track.counted_as];
  ++occupants[*track.counted_as];
  track.entry_was_reported = track.passing_cooldown.pass(now(), rule.config.cooldown_seconds);
  if (track.entry_was_reported) {
    raise({.type = Event::Type::kEntered, .object = object});
  }
}

void RuleEvaluator::State::remove_occupant(TrackStatus& track) {
  if (--occupants[*track.counted_as] == 0) {
    occupants.erase(*track.counted_as);
  }
  track.counted_as.reset();
}

void RuleEvaluator::State::leave(TrackStatus& track, const Object& object) {
  ++totals.out[*track.counted_as];
  remove_occupant(track);
  if (track.entry_was_reported) {
    raise({.type = Event::Type::kLeft,
           .seconds = track.dwell.seconds(),
           .object = object,
           .interrupted = track.is_interrupted});
  }
}

void RuleEvaluator::State::watch_zone_and_alarm(TrackStatus& track, const Object& object,
                                                Tristate truth) {
  const RuleConfig& config = rule.config;
  const bool has_zone = !config.zone.empty();
  const bool is_there = is_wanted(track.usual.id) && (!has_zone || track.dwell.is_inside());
  const bool holds = is_there && track.meets_condition.value() == true;
  const bool is_open = is_there && !track.meets_condition.value();
  track.is_in_count = holds ? Tristate::kYes : is_open ? Tristate::kUnknown : Tristate::kNo;
  if (has_zone && is_there && !track.counted_as) {
    enter(track, object);
  } else if (track.counted_as && track.counted_as != track.class_name()) {
    remove_occupant(track);
    ++occupants[track.counted_as.emplace(track.class_name())];
  }
  if (track.alarm_since && !holds) {
    clear(track, object);
  } else if (has_object_alarms() && !track.alarm_since && holds && truth == Tristate::kYes &&
             track.dwell.was_last_seen_inside()) {
    const double met_at = track.meets_condition.since();
    trigger(track, object, has_zone ? std::max(met_at, track.dwell.entered_at()) : met_at);
  }
  if (track.counted_as && !is_there) {
    leave(track, object);
  }
  if (track.counted_as || track.alarm_since) {
    track.last = object;
  } else {
    track.last.reset();
  }
}

void RuleEvaluator::State::watch_track(const Object& object, const FrameResult& frame,
                                       const TrackClasses& classes) {
  const RuleConfig& config = rule.config;
  TrackStatus& track = tracks[*object.track];
  track.seen = clock.now();
  track.usual = classes.of(object);
  const Tristate truth = evaluate_condition(rule.predicate, object, frame.attributes);
  // On a skipped frame a track only repeats old results, which must not count for debouncing.
  if (rule.predicate.empty() && !track.meets_condition.value()) {
    track.meets_condition.set(true, now());
  } else if (truth != Tristate::kUnknown &&
             skipped_inputs(frame, rule.predicate) != Skipped::kAll) {
    track.meets_condition.see(truth == Tristate::kYes, clock.now());
  }
  const Sighting sighting(object.box, config.anchor, {frame.width, frame.height}, clock.now());
  if (!config.line.empty()) {
    watch_line(track, object, track.crossings.see(config.line, sighting),
               track.meets_condition.value());
    return;
  }
  if (!config.zone.empty()) {
    track.dwell.see(config.zone, sighting);
  }
  watch_zone_and_alarm(track, object, truth);
}

void RuleEvaluator::State::release(TrackStatus& track, const Object& last) {
  if (track.alarm_since) {
    clear(track, last);
  }
  if (track.counted_as) {
    leave(track, last);
  }
  track.dwell = {};
  track.meets_condition = {};
  track.is_in_count = Tristate::kNo;
  track.last.reset();
}

void RuleEvaluator::State::watch_tracks(std::span<const Object* const> objects,
                                        const FrameResult& frame, const TrackClasses& classes) {
  for (const Object* object : objects) {
    if (object->track) {
      watch_track(*object, frame, classes);
    }
  }
  for (auto& [id, track] : tracks) {
    if (clock.now().observed - track.seen.observed > rule.max_hidden_seconds + kTimeSlack) {
      release(track, track.last.value_or(Object{}));
    }
  }
  if (!rule.count.empty()) {
    Tally tally;
    for (const auto& [id, track] : tracks) {
      tally.add(track.is_in_count, track.class_name());
    }
    watch_count(std::move(tally), frame);
  }
}

void RuleEvaluator::State::interrupt_displaced() {
  const RuleConfig& config = rule.config;
  for (auto& [id, track] : tracks) {
    if (track.last && !config.zone.empty() &&
        !contains(config.zone, anchor_of(track.last->box, config.anchor, frame_size))) {
      track.is_interrupted = true;
    }
  }
  interrupt_shared_alarm();
}

}  // namespace framejet
