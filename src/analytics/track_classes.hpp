#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "framejet/results.hpp"

namespace framejet {

/// The one class that events give each track of a stage, although the detector's may waver. It is
/// the class with the greatest sum of scores so far, until an event has named it.
class TrackClasses {
 public:
  struct Class {
    int id = 0;
    std::string label;
  };

  /// Each of these takes an object with a track.
  void add_sighting(const Object& object);
  /// For a track without sightings, the object's own.
  Class of(const Object& object) const;
  /// Gives an event's object its track's class, which from then on stays as it is.
  void settle(Object& object);
  void forget(std::int64_t track) { tracks_.erase(track); }

 private:
  struct Votes {
    Class choice;
    double weight = 0;
  };
  struct Tally {
    std::vector<Votes> classes;  ///< The leading one comes first.
    bool is_settled = false;
  };

  std::map<std::int64_t, Tally> tracks_;
};

}  // namespace framejet
