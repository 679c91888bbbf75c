#pragma once

#include "analytics/rule_evaluator.hpp"

namespace framejet {

/// Three-valued logic. In this order, "and" is `min` and "or" is `max`.
enum class Tristate { kNo, kUnknown, kYes };

/// Whether the object meets the rule's `when`. Unknown until the stages that it reads have run.
Tristate evaluate_condition(const Object& object, const Rule& rule);

bool was_skipped(const FrameResult& frame, const std::string& stage);
/// Whether the rule has a `when`, and none of the stages that it reads ran on the frame.
bool was_condition_skipped(const FrameResult& frame, const Rule& rule);
/// Whether any stage that the rule's `when` reads skipped the frame.
bool was_part_of_condition_skipped(const FrameResult& frame, const Rule& rule);

}  // namespace framejet
