#include "tracking/track.hpp"

#include <algorithm>
#include <cmath>

#include "core/boxes.hpp"

namespace framejet {
namespace {

// A confirmed track's motion is believed until it has missed more than both.
constexpr int kMaxUnseenFrames = 30;
constexpr int kMaxMissedUpdates = 3;

// Lengths are in sizes of the box, and rates in sizes a frame.
constexpr float kLeastDrift = 0.5F;
constexpr float kDriftRate = 0.1F;
constexpr float kFirstDriftRate = 0.25F;
constexpr float kLeastReach = 1.5F;
constexpr float kMostReach = 5;
constexpr float kReachRate = 0.05F;
constexpr float kEdgeWidth = 0.2F;
/// The part of its speed that takes an object out of the frame, rather than along the edge.
constexpr float kOutwardShare = 0.3F;

float speed_of(const BoxFilter& filter) {
  const auto [x, y] = filter.velocity();
  return std::sqrt(x * x + y * y);
}

}  // namespace

void Track::predict() {
  filter.predict();
  ++unseen_frames;
}

void Track::follow(const Detection& detection) {
  filter.correct(detection.box);
  last = detection;
  missed_updates = 0;
  unseen_frames = 0;
  has_velocity = true;
  is_predictable = true;
}

void Track::restart_from(const Detection& detection) {
  follow(detection);
  filter = BoxFilter(detection.box);
  has_velocity = false;
}

void Track::miss() {
  ++missed_updates;
  filter.hold_size();
  is_predictable =
      is_confirmed() && (unseen_frames <= kMaxUnseenFrames || missed_updates <= kMaxMissedUpdates);
}

Detection Track::estimate(Size frame) const {
  const Box box = filter.box();
  Detection moved = last;
  moved.box = clipped(box, frame);
  for (Keypoint& point : moved.keypoints) {
    const float x = box.x1 + (point.x - last.box.x1) * box.width() / last.box.width();
    const float y = box.y1 + (point.y - last.box.y1) * box.height() / last.box.height();
    point.x = std::clamp<float>(x, 0, frame.width);
    point.y = std::clamp<float>(y, 0, frame.height);
  }
  return moved;
}

float Track::drift(int skipped_frames) const {
  const float rate = has_velocity ? kDriftRate : kFirstDriftRate;
  return size_of(last.box) * (kLeastDrift + skipped_frames * rate);
}

float Track::reach() const {
  const float size = size_of(last.box);
  return std::min(size * kLeastReach + unseen_frames * (speed_of(filter) + size * kReachRate),
                  size * kMostReach);
}

bool Track::was_leaving(Size frame) const {
  const Box near = widened(last.box, kEdgeWidth * size_of(last.box));
  const auto [x, y] = filter.velocity();
  const float outward = kOutwardShare * speed_of(filter);
  return (near.x1 <= 0 && -x >= outward) || (near.x2 >= frame.width && x >= outward) ||
         (near.y1 <= 0 && -y >= outward) || (near.y2 >= frame.height && y >= outward);
}

}  // namespace framejet
