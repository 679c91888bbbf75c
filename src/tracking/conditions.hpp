#pragma once

#include "tracking/rule_watch.hpp"

namespace framejet {

/// In this order, "and" is the least and "or" the greatest.
enum class Verdict { kNo, kUnknown, kYes };

/// Whether the object meets the rule's `when`. What no stage has looked at yet is unknown.
Verdict judge(const Object& object, const Rule& rule);

}  // namespace framejet
