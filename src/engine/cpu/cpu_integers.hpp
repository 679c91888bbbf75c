#pragma once

#include "engine/backend.hpp"

namespace framejet {

/// OpenVINO keeps int64 in 32 bits, and computes on integers as floats. This wrapper uses the
/// backend from `make_rounding` while that is exact. An item with larger integers runs again, with
/// its integer nodes on the reference evaluator.
std::unique_ptr<Backend> make_exact_integer_backend(const Graph& graph, MakeBackend make_rounding);

}  // namespace framejet
