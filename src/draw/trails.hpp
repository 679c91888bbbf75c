#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "draw/view.hpp"

namespace framejet::draw {

/// Where tracks have been in the last seconds.
class Trails {
 public:
  /// Before each frame. Forgets what has faded.
  void advance(double time);
  /// Adds the place of a tracked object, and draws the way there.
  void extend(const View& view, const Object& object, Color color);
  std::size_t kept_points() const;

 private:
  struct TrailPoint {
    Position place;
    double time = 0;
    std::int64_t frame = 0;
  };

  /// From 0 when it is made to 1 when it has faded.
  double age_of(const TrailPoint& point) const;

  std::map<std::pair<std::int64_t, std::string>, std::vector<TrailPoint>> by_track_and_stage_;
  double time_ = 0;
  std::int64_t frame_ = 0;
};

}  // namespace framejet::draw
