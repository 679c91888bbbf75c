#pragma once

#include <span>
#include <string>
#include <vector>

#include "store/event_reader.hpp"

namespace framejet {

/// What earlier runs stored of a recording that is analysed again. It is replaced only as far as
/// this run gets, so a trial on a few frames, a stop or a kill loses nothing of the rest.
class EarlierEvents {
 public:
  EarlierEvents() = default;
  /// Only the events of `rules` from `from_seconds` on are to be replaced.
  EarlierEvents(store::Findings findings, std::span<const std::string> rules, double from_seconds);

  /// Returns the ids of the events before `seconds`, each only once.
  std::vector<std::string> take_before(double seconds);
  /// The coverage that goes with the events that are to be replaced.
  const std::vector<store::CoveredPart>& coverage() const { return left_.stretches; }
  /// Whether an earlier run followed the rule's objects past `seconds`. Its events then tell how
  /// the visits and tracks that are open at that moment really ended.
  bool continue_past(const std::string& rule, double seconds) const;

 private:
  store::Findings left_;  ///< The latest event comes first.
};

}  // namespace framejet
