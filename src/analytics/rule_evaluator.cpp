#include "analytics/rule_evaluator.hpp"

#include <algorithm>

#include "analytics/conditions.hpp"
#include "analytics/rule_state.hpp"
#include "base/geometry.hpp"

namespace framejet {

void RuleEvaluator::State::raise(Event event) {
  if (std::ranges::find(reported, event.type) != reported.end()) {
    event.rule = rule.config.name;
    events.push_back(std::move(event));
  }
}

void RuleEvaluator::State::gather(const std::vector<Object>& objects,
                                  std::vector<const Object*>& found) const {
  for (const Object& object : objects) {
    if (object.stage != rule.config.stage) {
      gather(object.children, found);
    } else if (object.state != TargetState::kLost && (!object.estimated || has_area(object.box))) {
      found.push_back(&object);
    }
  }
}

void RuleEvaluator::State::trigger(TrackStatus& track, const Object& object, double since) {
  if (now() - since + kTimeSlack >= rule.config.for_seconds.value_or(0) &&
      track.alarm_cooldown.pass(now(), rule.config.cooldown_seconds)) {
    track.alarm_since = since;
    track.is_interrupted = false;
    ++alarms;
    raise({.type = Event::Type::kTriggered, .seconds = now() - since, .object = object});
  }
}

void RuleEvaluator::State::clear(TrackStatus& track, const Object& object) {
  --alarms;
  raise({.type = Event::Type::kCleared,
         .seconds = track.seen.time - *std::exchange(track.alarm_since, std::nullopt),
         .object = object,
         .interrupted = track.is_interrupted});
}

void RuleEvaluator::State::raise_for_frame(std::vector<Event> raised) {
  for (Event& event : raised) {
    if (!rule.count.empty()) {
      event.count = sum_of(counted);
      event.counts = counted;
    }
    raise(std::move(event));
  }
}

void RuleEvaluator::State::watch_count(Tally tally, const FrameResult& frame) {
  const std::int64_t count = sum_of(tally.sure);
  const bool holds = compare_count(rule.count, count, count + tally.unknown) == Tristate::kYes;
  counted = std::move(tally.sure);
  raise_for_frame(frame_alarm.see(rule.config, holds, clock.now(), stands_alone(frame)));
}

void RuleEvaluator::State::watch_frame(const FrameResult& frame) {
  const Tristate truth = evaluate_condition(rule.predicate, {}, frame.attributes);
  if (truth != Tristate::kUnknown || skipped_inputs(frame, rule.predicate) == Skipped::kNone) {
    raise_for_frame(
        frame_alarm.see(rule.config, truth == Tristate::kYes, clock.now(), stands_alone(frame)));
  }
}

void RuleEvaluator::State::watch_untracked(std::span<const Object* const> objects,
                                           const FrameResult& frame) {
  const RuleConfig& config = rule.config;
  LabelCounts inside;
  const Object* cause = nullptr;
  Tally tally;
  for (const Object* object : objects) {
    const Position point = anchor_of(object->box, config.anchor, {frame.width, frame.height});
    if (is_wanted(object->class_id) && (config.zone.empty() || contains(config.zone, point))) {
      const std::string name = name_of_class(object->class_id, object->label);
      ++inside[name];
      const Tristate truth = has_alarm(config)
                                 ? evaluate_condition(rule.predicate, *object, frame.attributes)
                                 : Tristate::kNo;
      tally.add(truth, name);
      if (truth == Tristate::kYes && (cause == nullptr || object->score > cause->score)) {
        cause = object;
      }
    }
  }
  const std::int64_t size = sum_of(inside);
  untracked_count.see(size, clock.now());
  if (stands_alone(frame)) {
    untracked_count.set(size, now());
  }
  if (!config.zone.empty() && untracked_count.value() == size) {
    occupants = std::move(inside);
  }
  const bool is_settled =
      tally.unknown == 0 || skipped_inputs(frame, rule.predicate) == Skipped::kNone;
  if (!rule.count.empty() && is_settled) {
    watch_count(std::move(tally), frame);
  } else if (rule.count.empty() && (cause != nullptr || is_settled)) {
    watch_untracked_alarm(cause, stands_alone(frame));
  }
}

void RuleEvaluator::State::watch_untracked_alarm(const Object* cause, bool is_alone) {
  untracked.seen = clock.now();
  untracked.meets_condition.see(cause != nullptr, clock.now());
  if (is_alone) {
    untracked.meets_condition.set(cause != nullptr, now());
  }
  const bool holds = untracked.meets_condition.value() == true;
  if (untracked.alarm_since && (!holds || is_alone)) {
    clear(untracked, *untracked.last);
  }
  if (cause != nullptr) {
    untracked.last = *cause;
    if (holds && !untracked.alarm_since) {
      trigger(untracked, *cause, untracked.meets_condition.since());
    }
  }
}

void RuleEvaluator::State::interrupt_shared_alarm() {
  frame_alarm.interrupt();
  untracked.is_interrupted = true;
}

std::vector<Event> RuleEvaluator::State::take_events() {
  if (const std::int64_t count = sum_of(occupants); count != reported_occupancy) {
    reported_occupancy = count;
    raise({.type = Event::Type::kOccupancy, .count = count, .counts = occupants});
  }
  return std::exchange(events, {});
}

RuleEvaluator::RuleEvaluator(Rule rule) : state_(std::make_unique<State>()) {
  state_->reported = reported_events(rule);
  state_->rule = std::move(rule);
}

RuleEvaluator::RuleEvaluator(RuleEvaluator&&) noexcept = default;
RuleEvaluator& RuleEvaluator::operator=(RuleEvaluator&&) noexcept = default;
RuleEvaluator::~RuleEvaluator() = default;

std::vector<Event> RuleEvaluator::observe(const FrameResult& frame, const TrackClasses& classes) {
  // Ignore predicted boxes: they move on even if the object has stopped or turned.
  if (was_skipped(frame, config().stage)) {
    return {};
  }
  state_->clock.advance(frame.time);
  state_->frame_size = {frame.width, frame.height};
  std::vector<const Object*> objects;
  state_->gather(frame.objects, objects);
  if (state_->rule.watches_frames) {
    state_->watch_frame(frame);
  } else if (state_->rule.is_tracked) {
    state_->watch_tracks(objects, frame, classes);
  } else {
    state_->watch_untracked(objects, frame);
  }
  return state_->take_events();
}

std::vector<Event> RuleEvaluator::end_track(const Object& last, const TrackClasses& classes,
                                            bool is_interrupted) {
  if (auto node = state_->tracks.extract(last.track.value_or(0))) {
    TrackStatus& track = node.mapped();
    track.usual = classes.of(last);
    track.is_interrupted = track.is_interrupted || is_interrupted;
    state_->watch_line(track, last, track.crossings.finish(),
                       track.meets_condition.value().value_or(
                           evaluate_condition(state_->rule.predicate, last, {}) == Tristate::kYes));
    state_->release(track, last);
  }
  return state_->take_events();
}

void RuleEvaluator::note_outage() { state_->interrupt_shared_alarm(); }

std::vector<Event> RuleEvaluator::finish() {
  state_->frame_alarm.interrupt();
  state_->raise_for_frame(state_->frame_alarm.clear());
  return state_->take_events();
}

std::vector<Event> RuleEvaluator::change(Rule rule) {
  // A visit or an alarm must end under the same event types as it began.
  std::vector<Event::Type> reported = reported_events(rule);
  const bool reports_alike =
      reported == state_->reported && has_alarm(rule.config) == has_alarm(config());
  std::vector<Event> events = reports_alike ? std::vector<Event>() : close();
  if (rule.config.line != config().line || rule.config.anchor != config().anchor) {
    for (auto& [id, track] : state_->tracks) {
      track.crossings = {};
    }
  }
  const bool moves_zone =
      rule.config.zone != config().zone || rule.config.anchor != config().anchor;
  state_->reported = std::move(reported);
  state_->rule = std::move(rule);
  if (moves_zone) {
    state_->interrupt_displaced();
  }
  return events;
}

std::vector<Event> RuleEvaluator::close() {
  for (auto& [id, track] : state_->tracks) {
    track.is_interrupted = true;
    state_->release(track, track.last.value_or(Object{}));
  }
  state_->interrupt_shared_alarm();
  state_->release(state_->untracked, state_->untracked.last.value_or(Object{}));
  state_->occupants.clear();
  return finish();
}

const RuleTotals& RuleEvaluator::totals() const { return state_->totals; }

void RuleEvaluator::continue_from(RuleTotals totals) { state_->totals = std::move(totals); }

const RuleConfig& RuleEvaluator::config() const { return state_->rule.config; }

RuleCounts RuleEvaluator::counts() const {
  return {sum_of(state_->totals.in), sum_of(state_->totals.out), sum_of(state_->occupants),
          state_->alarms + (state_->frame_alarm.is_on() ? 1 : 0)};
}

}  // namespace framejet
