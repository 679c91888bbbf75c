#pragma once

// What a RuleEvaluator remembers from frame to frame. Only its own files include this.

#include <optional>

#include "analytics/debounce.hpp"
#include "analytics/frame_alarm.hpp"
#include "analytics/rule_evaluator.hpp"
#include "analytics/zones.hpp"

namespace framejet {

inline std::int64_t sum_of(const LabelCounts& counts) {
  std::int64_t sum = 0;
  for (const auto& [label, count] : counts) {
    sum += count;
  }
  return sum;
}

inline std::string name_of_class(int id, const std::string& label) {
  return label.empty() ? std::to_string(id) : label;
}

/// The objects that meet a rule's condition, and how many more may.
struct Tally {
  void add(Tristate truth, const std::string& class_name) {
    if (truth == Tristate::kYes) {
      ++sure[class_name];
    }
    unknown += truth == Tristate::kUnknown ? 1 : 0;
  }

  LabelCounts sure;
  std::int64_t unknown = 0;
};

struct TrackStatus {
  std::string class_name() const { return name_of_class(usual.id, usual.label); }

  TrackClasses::Class usual;  ///< The voted class.
  Observation seen;
  Debounced<bool> meets_condition;
  Tristate is_in_count = Tristate::kNo;  ///< Whether the rule's `count` includes this track.

  LineCrossing crossings;
  std::vector<Crossing> pending_crossings;  ///< Waiting for `when` to be known.

  ZoneDwell dwell;
  /// The class whose occupancy includes this track. It follows the vote, and is empty outside.
  std::optional<std::string> counted_as;
  bool entry_was_reported = false;
  Cooldown passing_cooldown;  ///< Between the track's `crossed` or `entered` events.

  std::optional<double> alarm_since;  ///< When the alarm's condition began; empty if it is off.
  Cooldown alarm_cooldown;
  std::optional<Object> last;   ///< For the `left` or `cleared` event, should the track be lost.
  bool is_interrupted = false;  ///< Its present visit or alarm is being cut short.
};

struct RuleEvaluator::State {
  Rule rule;
  std::vector<Event::Type> reported;
  std::vector<Event> events;
  ObservationClock clock;
  Size frame_size;

  std::map<std::int64_t, TrackStatus> tracks;
  RuleTotals totals;
  LabelCounts occupants;
  std::int64_t reported_occupancy = 0;
  std::int64_t alarms = 0;

  // For an untracked stage, all objects share one alarm and one count.
  TrackStatus untracked;
  Debounced<std::int64_t> untracked_count;

  FrameAlarm frame_alarm;
  LabelCounts counted;  ///< What the rule's `count` last compared.

  double now() const { return clock.now().time; }

  bool has_object_alarms() const { return has_alarm(rule.config) && rule.count.empty(); }

  /// A first frame, which may be the only one, and a folder's unrelated images are not debounced.
  bool stands_alone(const FrameResult& frame) const {
    return !rule.is_tracked && !rule.config.for_seconds &&
           (clock.now().step == 0 || !frame.file.empty());
  }

  bool is_wanted(int class_id) const {
    const auto index = static_cast<std::size_t>(class_id);
    return index < rule.wanted.size() ? rule.wanted[index] != 0 : rule.config.classes.empty();
  }

  void raise(Event event);
  void gather(const std::vector<Object>& objects, std::vector<const Object*>& found) const;
  void trigger(TrackStatus& track, const Object& object, double since);
  void clear(TrackStatus& track, const Object& object);
  void raise_for_frame(std::vector<Event> raised);
  /// The alarm needs a count that meets the comparison whatever the unknown objects turn out to be.
  void watch_count(Tally tally, const FrameResult& frame);
  void watch_frame(const FrameResult& frame);
  void watch_untracked(std::span<const Object* const> objects, const FrameResult& frame);
  /// `cause` is the highest-scoring object that meets the rule's condition, or null.
  void watch_untracked_alarm(const Object* cause, bool is_alone);
  void interrupt_shared_alarm();
  std::vector<Event> take_events();

  // In rule_tracks.cpp.
  void count_crossing(TrackStatus& track, Object object, const Crossing& crossing);
  void watch_line(TrackStatus& track, const Object& object, std::optional<Crossing> crossing,
                  std::optional<bool> meets_condition);
  void enter(TrackStatus& track, const Object& object);
  void remove_occupant(TrackStatus& track);
  void leave(TrackStatus& track, const Object& object);
  void watch_zone_and_alarm(TrackStatus& track, const Object& object, Tristate truth);
  void watch_track(const Object& object, const FrameResult& frame, const TrackClasses& classes);
  void release(TrackStatus& track, const Object& last);
  void watch_tracks(std::span<const Object* const> objects, const FrameResult& frame,
                    const TrackClasses& classes);
  /// Objects that the rule's new zone leaves out did not leave by themselves.
  void interrupt_displaced();
};

}  // namespace framejet
