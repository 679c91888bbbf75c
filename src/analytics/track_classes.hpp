#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "framejet/results.hpp"

namespace framejet {

/// Gives each track of a stage one class for its events, although the detector's may flicker: the
/// class with the highest total score, frozen by the track's first event.
class TrackClasses {
 public:
  struct Class {
    int id = 0;
    std::string label;
  };

  /// In these three, `object` must have a track.
  void add_sighting(const Object& object);
  /// Falls back to the object's own class.
  Class of(const Object& object) const;
  /// Freezes the track's class, and writes it into `object`.
  void settle(Object& object);
  void forget(std::int64_t track) { tracks_.erase(track); }

 private:
  struct Votes {
    Class choice;
    double weight = 0;
  };
  struct Tally {
    std::vector<Votes> classes;  ///< The leader is first.
    bool is_settled = false;
  };

  std::map<std::int64_t, Tally> tracks_;
};

}  // namespace framejet
