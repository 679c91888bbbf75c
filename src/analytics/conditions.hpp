#pragma once

#include "analytics/rule_evaluator.hpp"

namespace framejet {

/// In this order, "and" is the least and "or" the greatest.
enum class Tristate { kNo, kUnknown, kYes };

/// Whether the object meets the rule's `when`. What no stage has looked at yet is unknown.
Tristate evaluate_condition(const Object& object, const Rule& rule);

bool was_skipped(const FrameResult& frame, const std::string& stage);
/// Whether the rule has a `when`, and none of the stages that it reads ran on the frame.
bool was_condition_skipped(const FrameResult& frame, const Rule& rule);
/// Whether one of them did not.
bool was_part_of_condition_skipped(const FrameResult& frame, const Rule& rule);

}  // namespace framejet
