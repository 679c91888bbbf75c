#pragma once

// Symmetric INT8. A quantised tensor stays float32 in the graph, where it lies on a grid of steps.

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "framejet/tensor.hpp"

namespace framejet {

/// The nearest of the steps -128 to 127, and the even one of two.
inline float quantize_to_int8(float value, float scale) {
  return std::clamp(std::nearbyint(value / scale), -128.F, 127.F);
}

/// Rounds one output channel's weights, which are given in steps, `taps` for each input channel.
/// Neighbouring pixels are alike and most activations are positive, so errors of one sign add up.
/// A few weights near a half therefore go the other way, until the errors cancel: first within each
/// input channel, and then over all.
void round_cancelling_errors(std::span<float> weights, std::int64_t taps);

/// For each output channel, the step of the coarsest grid that its weights lie on; nothing if one
/// has none. Grids are found, not carried along, so no pass that scales or joins weights has to
/// know of them.
std::optional<std::vector<float>> find_weight_scales(const Tensor& weights);

/// Puts each output channel's weights on the grid whose last step is the largest of them. Those
/// that lie on a grid already stay.
Tensor fake_quantize_weights(const Tensor& weights);

}  // namespace framejet
