// Steady answers from wavering boxes and models, each for one track.

#pragma once

#include <optional>
#include <span>
#include <utility>

#include "framejet/preprocess.hpp"
#include "framejet/rules.hpp"
#include "tracking/observation_clock.hpp"

namespace framejet {

/// A change counts once it has lasted this long, which takes two frames at least. It is a little
/// less than one step at 10 fps, whose timestamps may jitter.
inline constexpr double kDebounceSeconds = 0.09;

inline bool has_lasted(const Observation& since, const Observation& now) {
  return now.observed - since.observed >= kDebounceSeconds;
}

/// A value that ignores what it is told only for a moment.
template <typename Value>
class Debounced {
 public:
  void see(const Value& value, const Observation& now) {
    if (value != latest_) {
      latest_ = value;
      latest_since_ = now;
    }
    if (value_ != value && has_lasted(latest_since_, now)) {
      set(value, latest_since_.time);
    }
  }

  void set(const Value& value, double time) {
    value_ = value;
    since_ = time;
  }

  /// Nothing until a value has been steady.
  const std::optional<Value>& value() const { return value_; }
  /// When that value was first seen.
  double since() const { return since_; }

 private:
  std::optional<Value> value_;
  double since_ = 0;
  std::optional<Value> latest_;
  Observation latest_since_;
};

/// Where a detector saw an object.
struct Sighting {
  Sighting(const Box& box, Anchor anchor, Size its_frame, const Observation& its_time);

  Size frame;
  Observation when;
  Position point;
  double jitter = 0;  ///< How many pixels the point may stray while the object stands still.
};

class LineCrossing {
 public:
  /// A crossing counts when the object is steadily clear of the line on its far side.
  std::optional<Event::Direction> see(std::span<const Position> line, const Sighting& sighting);
  /// The crossing of an object whose track ended before that, if it was no flicker.
  std::optional<Event::Direction> finish() const;

 private:
  void move_to(std::span<const Position> line, const Sighting& sighting);

  std::optional<Sighting> last_move_;
  std::optional<Position> last_velocity_;
  bool kept_its_course_ = false;  ///< In the last move.
  bool has_been_clear_ = false;
  int uncounted_ = 0;  ///< Net crossings inwards.
  Observation crossed_at_;
  bool has_stayed_beyond_ = false;
  std::optional<Observation> clear_since_;
};

class ZoneDwell {
 public:
  void see(std::span<const Position> zone, const Sighting& sighting);

  bool is_inside() const { return is_inside_.value().value_or(false); }
  bool was_last_seen_inside() const { return !outside_since_; }
  double entered_at() const { return entered_at_; }
  /// From its first sighting inside to the first one after that outside, or else to its last.
  double seconds() const {
    return (outside_since_ ? outside_since_->time : last_time_) - entered_at_;
  }

 private:
  Debounced<bool> is_inside_;
  std::optional<Observation> outside_since_;
  std::optional<Sighting> first_inside_;  ///< Of the latest run of sightings inside.
  double entered_at_ = 0;
  double last_time_ = 0;
};

}  // namespace framejet
