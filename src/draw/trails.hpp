#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "draw/view.hpp"

namespace framejet::draw {

/// The fading paths of tracked objects over the last few seconds.
class Trails {
 public:
  /// Call before each frame. Drops faded points.
  void advance(double time);
  /// Adds a tracked object's position, and draws its trail.
  void extend(const View& view, const Object& object, Color color);
  std::size_t kept_points() const;

 private:
  struct TrailPoint {
    Position place;
    double time = 0;
    std::int64_t frame = 0;
  };

  /// From 0 for a new point to 1 for a faded one.
  double age_of(const TrailPoint& point) const;

  std::map<std::pair<std::int64_t, std::string>, std::vector<TrailPoint>> by_track_and_stage_;
  double time_ = 0;
  std::int64_t frame_ = 0;
};

}  // namespace framejet::draw
