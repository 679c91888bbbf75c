// Steady answers from wavering boxes and models, each for one track.

#pragma once

#include <optional>
#include <span>
#include <utility>

#include "framejet/preprocess.hpp"
#include "framejet/rules.hpp"

namespace framejet {

/// A change counts once it is seen this often in a row.
inline constexpr int kSteadyFrames = 2;

/// A value that ignores what it is told only once.
template <typename Value>
class Steady {
 public:
  void see(const Value& value, double time) {
    if (run_ == 0 || value != latest_) {
      latest_ = value;
      latest_since_ = time;
      run_ = 1;
    } else if (run_ < kSteadyFrames) {
      ++run_;
    }
    if (run_ == kSteadyFrames && value_ != latest_) {
      set(latest_, latest_since_);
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
  Value latest_{};
  double latest_since_ = 0;
  int run_ = 0;
};

/// Where a detector saw an object.
struct Sighting {
  Sighting(const Box& box, Anchor anchor, const FrameResult& result);

  Size frame;
  double time = 0;
  Position point;
  double jitter = 0;  ///< How many pixels the point may stray while the object stands still.
};

class LinePassage {
 public:
  /// A crossing counts when the object is steadily clear of the line on its far side.
  std::optional<Event::Direction> see(std::span<const Position> line, const Sighting& sighting);
  /// The crossing of an object whose track ended before that, if it was no flicker.
  std::optional<Event::Direction> finish() const;

 private:
  std::optional<Position> last_point_;
  std::optional<Position> last_step_;
  bool kept_its_course_ = false;  ///< In the last step.
  bool has_been_clear_ = false;
  int uncounted_ = 0;  ///< Net crossings inwards.
  int beyond_run_ = 0;
  int clear_run_ = 0;
};

class ZoneStay {
 public:
  void see(std::span<const Position> zone, const Sighting& sighting);

  bool is_inside() const { return is_inside_.value().value_or(false); }
  bool was_last_seen_inside() const { return !outside_since_; }
  double entered_at() const { return entered_at_; }
  /// From its first sighting inside to the first one after that outside, or else to its last.
  double seconds() const { return outside_since_.value_or(last_time_) - entered_at_; }

 private:
  Steady<bool> is_inside_;
  std::optional<double> outside_since_;
  double entered_at_ = 0;
  double last_time_ = 0;
};

}  // namespace framejet
