#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "analytics/track_classes.hpp"
#include "framejet/rules.hpp"

namespace framejet {

/// Throws a ConfigError for a value out of range, and for keys that exclude each other. What is
/// merely missing passes, so a rule can be checked after each of its keys.
void check_rule(const RuleConfig& config);

/// A rule whose names have been looked up.
struct Rule {
  RuleConfig config;                  ///< It names its stage.
  std::vector<unsigned char> wanted;  ///< A flag for each class of that stage.
  bool is_tracked = true;             ///< Whether that stage is.
  /// For each name in `has` and `missing`, the stages that can find it.
  std::map<std::string, std::vector<std::string>> finders;
};

/// What a rule has counted, for drawing and for the summary.
struct RuleCounts {
  std::int64_t in = 0;  ///< Crossings of a line, or entries into a zone.
  std::int64_t out = 0;
  std::int64_t inside = 0;
  std::int64_t triggered = 0;  ///< The alarms that are on.
};

/// One rule on one source. Its events have a type, the rule's name and what else their type has;
/// the caller adds the id, the source and the times.
class RuleEvaluator {
 public:
  /// Throws a ConfigError if the rule is wrong or incomplete, or needs tracks and has none.
  explicit RuleEvaluator(Rule rule);
  RuleEvaluator(RuleEvaluator&&) noexcept;
  RuleEvaluator& operator=(RuleEvaluator&&) noexcept;
  ~RuleEvaluator();

  /// For each frame in order. The stage's objects may lie at any depth, and `classes` has those of
  /// its tracks. A frame that the stage has skipped changes nothing.
  std::vector<Event> observe(const FrameResult& frame, const TrackClasses& classes);
  /// Forgets a track of the stage. `last` is all that is known of it.
  std::vector<Event> end_track(const Object& last, const TrackClasses& classes);

  const RuleConfig& config() const;
  RuleCounts counts() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace framejet
