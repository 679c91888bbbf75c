#include "tracking/debounce.hpp"

#include <algorithm>

#include "core/boxes.hpp"
#include "tracking/zones.hpp"

namespace framejet {
namespace {

constexpr double kJitterPerSize = 0.1;
/// An object that stays outside a zone for this long has left, however near the edge it is.
constexpr double kLingerSeconds = 2;

Event::Direction direction_of(int net_crossings) {
  return net_crossings > 0 ? Event::Direction::kIn : Event::Direction::kOut;
}

/// Whether the step before went the same way, and at least a third as far.
bool continues(Position step, Position before) {
  return 3 * (step.x * before.x + step.y * before.y) >= step.x * step.x + step.y * step.y;
}

}  // namespace

Sighting::Sighting(const Box& box, Anchor anchor, const FrameResult& result)
    : frame{result.width, result.height},
      time(result.time),
      point(anchor_of(box, anchor, frame)),
      jitter(kJitterPerSize * size_of(box)) {}

std::optional<Event::Direction> LinePassage::see(std::span<const Position> line,
                                                 const Sighting& sighting) {
  const Position point = sighting.point;
  if (last_point_) {
    const Position step{point.x - last_point_->x, point.y - last_point_->y};
    kept_its_course_ = !last_step_ || continues(step, *last_step_);
    last_step_ = step;
    if (const int net = net_crossings(line, *last_point_, point); net != 0) {
      uncounted_ += net;
      beyond_run_ = 0;
      clear_run_ = 0;
    }
  }
  last_point_ = point;
  const bool is_clear = distance_to_line(line, point, sighting.frame) >= sighting.jitter;
  has_been_clear_ = has_been_clear_ || is_clear;
  beyond_run_ = std::min(beyond_run_ + 1, kSteadyFrames);
  clear_run_ = is_clear ? std::min(clear_run_ + 1, kSteadyFrames) : 0;
  if (uncounted_ == 0 || clear_run_ < kSteadyFrames) {
    return std::nullopt;
  }
  return direction_of(std::exchange(uncounted_, 0));
}

std::optional<Event::Direction> LinePassage::finish() const {
  if (uncounted_ != 0 && has_been_clear_ && (beyond_run_ == kSteadyFrames || kept_its_course_)) {
    return direction_of(uncounted_);
  }
  return std::nullopt;
}

void ZoneStay::see(std::span<const Position> zone, const Sighting& sighting) {
  last_time_ = sighting.time;
  const bool is_in_zone = contains(zone, sighting.point);
  if (is_in_zone) {
    outside_since_.reset();
  } else if (!outside_since_) {
    outside_since_ = sighting.time;
  }
  if (!is_inside_.value()) {  // The tracker has vouched for a track's first box.
    is_inside_.set(is_in_zone, sighting.time);
  }
  const bool lingers = is_inside() && !is_in_zone &&
                       sighting.time - *outside_since_ < kLingerSeconds &&
                       distance_to_edge(zone, sighting.point, sighting.frame) < sighting.jitter;
  is_inside_.see(is_in_zone || lingers, sighting.time);
  if (is_inside()) {
    entered_at_ = is_inside_.since();
  }
}

}  // namespace framejet
