#pragma once

#include "engine/backend.hpp"

namespace framejet {

/// OpenVINO keeps int64 in 32 bits, and computes on integers as floats. This runs `graph` on a
/// backend from `make_rounding` while its integers are small enough for that to be exact. For an
/// item whose integers are larger, the nodes that touch integers run on the reference evaluator.
std::unique_ptr<Backend> make_exact_integer_backend(const Graph& graph, MakeBackend make_rounding);

}  // namespace framejet
