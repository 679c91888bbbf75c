#include "tracking/kalman_filter.hpp"

#include <algorithm>
#include <cmath>

namespace framejet {
namespace {

// Standard deviations, in box sizes and seconds.
constexpr float kMeasurementNoise = 0.05F;
constexpr float kValueNoise = 0.15F;  // This and kRateNoise are process noise per second.
constexpr float kRateNoise = 0.5F;
constexpr float kFirstSpeedNoise = 3;
constexpr float kFirstGrowthNoise = 0.6F;

/// A box's growth is extrapolated at most this long; beyond that it is mostly noise.
constexpr float kMaxGrowthSeconds = 0.15F;

constexpr float squared(float value) { return value * value; }

std::array<float, 2> centre_of(const Box& box) {
  return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2};
}

}  // namespace

KalmanFilter::Axes::Axes(std::array<float, 2> first, float rate_deviation)
    : value(first),
      value_variance(squared(2 * kMeasurementNoise)),
      rate_variance(squared(rate_deviation)) {}

/// Process noise is integrated over the interval, so two short predictions equal one long one.
void KalmanFilter::Axes::predict(float seconds) {
  const float rate_noise = squared(kRateNoise) * seconds;
  value_variance += seconds * (2 * covariance + seconds * (rate_variance + rate_noise / 3) +
                               squared(kValueNoise));
  covariance += seconds * (rate_variance + rate_noise / 2);
  rate_variance += rate_noise;
  for (int i = 0; i < 2; ++i) {
    value[i] += rate[i] * seconds;
  }
}

void KalmanFilter::Axes::correct(std::array<float, 2> measured) {
  const float variance = value_variance + squared(kMeasurementNoise);
  const float value_gain = value_variance / variance;
  const float rate_gain = covariance / variance;
  for (int i = 0; i < 2; ++i) {
    const float innovation = measured[i] - value[i];
    value[i] += value_gain * innovation;
    rate[i] += rate_gain * innovation;
  }
  rate_variance -= rate_gain * covariance;
  // Equal to (1 - value_gain) times the old values, which would round to 0 after a long interval.
  covariance = rate_gain * squared(kMeasurementNoise);
  value_variance = value_gain * squared(kMeasurementNoise);
}

KalmanFilter::KalmanFilter(const Box& first)
    : centre_(centre_of(first), kFirstSpeedNoise),
      size_({first.width(), first.height()}, kFirstGrowthNoise) {}

void KalmanFilter::predict(float seconds) {
  centre_.predict(seconds);
  size_.predict(std::min(seconds, kMaxGrowthSeconds));
  for (float& length : size_.value) {
    length = std::max(length, 1.0F);
  }
}

void KalmanFilter::correct(const Box& measured) {
  centre_.correct(centre_of(measured));
  size_.correct({measured.width(), measured.height()});
}

Box KalmanFilter::box() const {
  const auto [x, y] = centre_.value;
  const auto [width, height] = size_.value;
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

float KalmanFilter::position_deviation() const { return std::sqrt(centre_.value_variance); }

}  // namespace framejet
