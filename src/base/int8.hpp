#pragma once

// Symmetric INT8 quantisation. The graph holds fake-quantised tensors: float32 values that are
// integer multiples of a scale.

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "framejet/tensor.hpp"

namespace framejet {

/// Returns value / scale, rounded half to even and clamped to the int8 range.
inline float quantize_to_int8(float value, float scale) {
  return std::clamp(std::nearbyint(value / scale), -128.F, 127.F);
}

/// Rounds one output channel's weights, already divided by the scale; `taps` is the kernel's area.
/// Neighbouring pixels are similar and most activations are positive, so rounding errors of one
/// sign add up. A few weights near a tie are therefore rounded the other way until the errors
/// cancel: first within each input channel, then overall.
void round_cancelling_errors(std::span<float> weights, std::int64_t taps);

/// Recovers each output channel's scale from fake-quantised weights, or returns nothing if a
/// channel is not quantised. Scales are recovered and not stored, so that passes which fold or
/// merge weights need not maintain them.
std::optional<std::vector<float>> find_weight_scales(const Tensor& weights);

/// Quantises each output channel with the scale max|weight| / 127, and dequantises it again.
/// Channels that are already quantised stay unchanged.
Tensor fake_quantize_weights(const Tensor& weights);

}  // namespace framejet
