#pragma once

#include "analytics/rule_evaluator.hpp"

namespace framejet {

/// Three-valued logic. In this order, "and" is `min` and "or" is `max`.
enum class Tristate { kNo, kUnknown, kYes };

/// Whether the object meets the rule's `when`. Unknown until the stages that it reads have run.
Tristate evaluate_condition(const Object& object, const Rule& rule);

bool was_skipped(const FrameResult& frame, const std::string& stage);

/// How many of the stages that a rule's `when` reads skipped the frame. kNone without a `when`.
enum class Skipped { kNone, kSome, kAll };
Skipped skipped_inputs(const FrameResult& frame, const Rule& rule);

}  // namespace framejet
