#pragma once

#include "compiler/ir/graph.hpp"
#include "tasks/formats.hpp"

namespace framejet {

/// Infers the expected pixel range and channel order from any normalisation that the graph applies
/// before its first layer.
ExpectedPixels find_expected_pixels(const Graph& graph);

}  // namespace framejet
