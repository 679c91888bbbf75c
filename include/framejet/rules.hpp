#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "framejet/results.hpp"

namespace framejet {

/// Fractions of the frame's width and height, so that it survives a change of resolution.
struct Position {
  double x = 0;
  double y = 0;

  bool operator==(const Position&) const = default;
};

/// The point of an object's box that lines and zones test.
enum class Anchor { kBottom, kCenter, kTop, kLeft, kRight };

/// All of its parts must hold. Each looks at an object and at everything within it.
struct Condition {
  /// By stage: its attribute's label or text is one of these.
  std::map<std::string, std::vector<std::string>> attributes;
  /// Stages or labels of which it has a child.
  std::vector<std::string> has;
  /// Stages or labels that were looked for in it, and not found.
  std::vector<std::string> missing;

  bool empty() const { return attributes.empty() && has.empty() && missing.empty(); }
};

/// Watches one stage's objects at a line, in a zone, or for a condition. Each source has its own
/// counts and times.
struct RuleConfig {
  std::string name;
  std::string stage;                 ///< If empty, the only tracked one.
  std::vector<std::string> sources;  ///< If empty, all.
  std::vector<std::string> classes;  ///< Names or numbers. If empty, all.
  std::vector<Position> line;        ///< Two points or more. From left to right, `in` is downwards.
  std::vector<Position> zone;        ///< Three corners or more.
  Anchor anchor = Anchor::kBottom;
  std::optional<Event::Direction> direction;  ///< Of a line: the only one to report.
  Condition when;
  std::optional<double> for_seconds;  ///< How long an object must be in the zone and meet `when`.
  double cooldown_seconds = 0;        ///< The least time between two alarms for one track.
  std::vector<Event::Type> events;    ///< Those to report. If empty, all that suit the rule.
  std::string snapshot;               ///< A path for the annotated frame of each event.
};

}  // namespace framejet
