#pragma once

#include "analytics/rule_evaluator.hpp"

namespace framejet {

/// Whether it raises `triggered` and `cleared`.
bool has_alarm(const RuleConfig& config);

/// The types of event that the rule reports. Throws what RuleEvaluator's constructor promises.
std::vector<Event::Type> reported_events(const Rule& rule);

}  // namespace framejet
