#pragma once

#include "analytics/rule_evaluator.hpp"

namespace framejet {

/// Whether the rule raises `triggered` and `cleared`.
bool has_alarm(const RuleConfig& config);

/// The event types that the rule reports. Throws a ConfigError if it is invalid or incomplete.
std::vector<Event::Type> reported_events(const Rule& rule);

}  // namespace framejet
