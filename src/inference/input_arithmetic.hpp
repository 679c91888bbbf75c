#pragma once

#include "compiler/ir/graph.hpp"
#include "tasks/formats.hpp"

namespace framejet {

/// What the scaling and shifting between a graph's picture and its first layer say of the picture.
ExpectedPixels find_expected_pixels(const Graph& graph);

}  // namespace framejet
