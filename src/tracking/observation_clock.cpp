#include "tracking/observation_clock.hpp"

#include <algorithm>
#include <utility>

namespace framejet {
namespace {

constexpr double kMaxObservedStep = 0.5;
/// The frame interval to assume while timestamps have never advanced.
constexpr double kAssumedStep = 1.0 / 30;

// A scene break exceeds both. The second lets a source of one picture a minute keep its tracks.
constexpr double kMinBreakSeconds = 10;
constexpr double kMinBreakSteps = 5;
/// The decay of the longest recent interval, per frame.
constexpr double kStepMemory = 0.9;

}  // namespace

/// Frames with equal timestamps, as from a recorder that counts whole seconds, divide up the time
/// to the next timestamp. Until that is known, they repeat the last interval.
double ObservationClock::step_to(double time) {
  if (time > now_.time) {
    return (time - now_.time) / std::exchange(frames_at_this_time_, 1);
  }
  ++frames_at_this_time_;
  return now_.step > 0 ? std::min(now_.step, kMaxObservedStep) : kAssumedStep;
}

const Observation& ObservationClock::advance(double time) {
  if (std::exchange(has_started_, true)) {
    const double elapsed = time - now_.time;
    const double longest = longest_recent_step_.value_or(elapsed);
    now_.follows_break = elapsed > std::max(kMinBreakSeconds, kMinBreakSteps * longest);
    longest_recent_step_ = std::max(elapsed, kStepMemory * longest);
    now_.step = step_to(time);
    now_.observed += std::min(now_.step, kMaxObservedStep);
  }
  now_.time = time;
  return now_;
}

}  // namespace framejet
