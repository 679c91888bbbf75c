#pragma once

#include "engine/backend.hpp"

namespace framejet {

/// OpenVINO keeps int64 in 32 bits, and computes on integers as floats. This backend runs `graph`
/// on one from `make_rounding` while the integers are small enough for that to be exact. For an
/// item with larger integers, the integer nodes run again on the reference evaluator.
std::unique_ptr<Backend> make_exact_integer_backend(const Graph& graph, MakeBackend make_rounding);

}  // namespace framejet
