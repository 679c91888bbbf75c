#include "base/int8.hpp"

#include <numeric>

namespace framejet {
namespace {

float max_magnitude(std::span<const float> weights) {
  float largest = 0;
  for (const float weight : weights) {
    largest = std::max(largest, std::abs(weight));
  }
  return largest;
}

std::optional<float> find_scale(std::span<const float> weights) {
  // The tolerance for float32 rounding, as a fraction of the scale.
  constexpr float kSlack = 1e-3F;
  const float largest = max_magnitude(weights);
  if (largest == 0) {
    return 1;
  }
  for (int count = 1; count <= 128; ++count) {
    const float scale = largest / static_cast<float>(count);
    const auto is_quantized = [scale](float weight) {
      return std::abs(weight / scale - quantize_to_int8(weight, scale)) <= kSlack;
    };
    if (std::ranges::all_of(weights, is_quantized)) {
      return scale;
    }
  }
  return std::nullopt;
}

double sum_of(std::span<const float> errors) {
  return std::accumulate(errors.begin(), errors.end(), 0.0);
}

}  // namespace

void round_cancelling_errors(std::span<float> weights, std::int64_t taps) {
  std::vector<float> errors(weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    errors[i] = std::nearbyint(weights[i]) - weights[i];
    weights[i] = std::nearbyint(weights[i]);
  }
  const auto window = [&](std::size_t first) { return std::span(errors).subspan(first, taps); };
  const auto furthest = [&](std::size_t first, float sign) -> std::size_t {
    return &*std::ranges::max_element(window(first), {}, [&](float x) { return sign * x; }) -
           errors.data();
  };
  const auto round_other_way = [&](std::size_t i, float sign) {
    weights[i] -= sign;
    errors[i] -= sign;
  };
  for (std::size_t first = 0; first < weights.size(); first += taps) {
    const float sign = sum_of(window(first)) > 0 ? 1 : -1;
    while (sign * sum_of(window(first)) > 0.5) {
      round_other_way(furthest(first, sign), sign);
    }
  }

  const double excess = sum_of(errors);
  const float sign = excess > 0 ? 1 : -1;
  // (error reduction, index) of each weight that could be rounded the other way.
  std::vector<std::pair<double, std::size_t>> choices;
  for (std::size_t first = 0; first < weights.size(); first += taps) {
    if (const std::size_t i = furthest(first, sign); sign * errors[i] > 0) {
      choices.emplace_back(sign * (errors[i] + sum_of(window(first))), i);
    }
  }
  const auto moves = std::min<std::ptrdiff_t>(std::lround(sign * excess), std::ssize(choices));
  std::ranges::partial_sort(choices, choices.begin() + moves, std::greater<>());
  for (const auto& [gain, i] : std::span(choices).first(moves)) {
    round_other_way(i, sign);
  }
}

std::optional<std::vector<float>> find_weight_scales(const Tensor& weights) {
  const std::span<const float> all = weights.values<float>();
  const std::size_t each = all.size() / weights.shape().front();
  std::vector<float> scales;
  for (std::size_t first = 0; first < all.size(); first += each) {
    const std::optional<float> scale = find_scale(all.subspan(first, each));
    if (!scale) {
      return std::nullopt;
    }
    scales.push_back(*scale);
  }
  return scales;
}

Tensor fake_quantize_weights(const Tensor& weights) {
  Tensor rounded = Tensor::from_bytes(weights.type(), weights.bytes());
  const std::span<float> all = rounded.values<float>();
  const std::size_t each = all.size() / weights.shape().front();
  for (std::size_t first = 0; first < all.size(); first += each) {
    const std::span<float> channel = all.subspan(first, each);
    if (find_scale(channel)) {
      continue;
    }
    // Dead channels can have a subnormal scale, and are set to zero.
    const float scale = max_magnitude(channel) / 127;
    for (float& weight : channel) {
      weight = std::isnormal(scale) ? std::clamp(weight / scale, -127.F, 127.F) : 0;
    }
    round_cancelling_errors(channel, static_cast<std::int64_t>(each) / weights.shape()[1]);
    for (float& weight : channel) {
      weight *= scale;
    }
  }
  return rounded;
}

}  // namespace framejet
