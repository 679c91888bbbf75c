#pragma once

#include "support/graph_cases.hpp"

namespace framejet::test {

/// `graph` as a min-max calibration on its first two random_items leaves it.
Graph quantized(Graph graph);

/// A convolution as Net::conv makes it, but with its weights on grids. It is INT8 if `x` is on one.
ValueId quantized_conv(Net& net, ValueId x, std::int64_t channels, const op::Window& window = {},
                       int groups = 1);
ValueId fake_quantize(Net& net, ValueId x, float scale);

/// Pieces of real networks, wide enough for INT8, and still to be `quantized`.
std::span<const GraphCase> int8_cases();

}  // namespace framejet::test
