#pragma once

#include "support/graphs/graph_cases.hpp"

namespace framejet::test {

/// Quantises `graph` by min-max calibration on its first two random_items().
Graph quantized(Graph graph);

/// Like Net::conv, but with quantised weights. The layer is INT8 if `x` is quantised too.
ValueId quantized_conv(Net& net, ValueId x, std::int64_t channels, const op::Window& window = {},
                       int groups = 1);
ValueId fake_quantize(Net& net, ValueId x, float scale);

/// Pieces of real networks with enough channels for INT8. Pass them to quantized().
std::span<const GraphCase> int8_cases();

}  // namespace framejet::test
