#pragma once

#include "compiler/ir/graph.hpp"
#include "framejet/preprocess.hpp"

namespace framejet {

/// Empty values are unknown.
struct ExpectedPixels {
  std::optional<float> scale;  ///< 1 for pixels in 0..255, and 1/255 for 0..1.
  std::optional<ColorOrder> color;
  bool has_small_first_weights = false;  ///< As in a YOLO with /255 folded into its first layer.
};

/// Infers the expected pixel range and channel order from any normalisation that the graph applies
/// before its first layer.
ExpectedPixels find_expected_pixels(const Graph& graph);

}  // namespace framejet
