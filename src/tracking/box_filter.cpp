#include "tracking/box_filter.hpp"

#include <algorithm>

namespace framejet {
namespace {

// Standard deviations, as fractions of the box's size.
constexpr float kMeasurementNoise = 0.05F;
constexpr float kValueNoise = 0.05F;
constexpr float kRateNoise = 0.0125F;  // Twice the paper's, which lags behind turns at 10 fps.
constexpr float kFirstRateNoise = 0.0625F;

constexpr float squared(float value) { return value * value; }

std::array<float, 4> centre_and_size(const Box& box) {
  return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, box.width(), box.height()};
}

}  // namespace

BoxFilter::BoxFilter(const Box& first) {
  const std::array<float, 4> values = centre_and_size(first);
  for (int i = 0; i < 4; ++i) {
    coordinates_[i].value = values[i];
  }
  for (int i = 0; i < 4; ++i) {
    coordinates_[i].value_variance = squared(2 * kMeasurementNoise * scale_of(i));
    coordinates_[i].rate_variance = squared(kFirstRateNoise * scale_of(i));
  }
}

void BoxFilter::predict() {
  for (int i = 0; i < 4; ++i) {
    Coordinate& c = coordinates_[i];
    c.value_variance += 2 * c.covariance + c.rate_variance + squared(kValueNoise * scale_of(i));
    c.covariance += c.rate_variance;
    c.rate_variance += squared(kRateNoise * scale_of(i));
    c.value += c.rate;
  }
}

void BoxFilter::correct(const Box& measured) {
  const std::array<float, 4> values = centre_and_size(measured);
  for (int i = 0; i < 4; ++i) {
    Coordinate& c = coordinates_[i];
    const float variance = c.value_variance + squared(kMeasurementNoise * scale_of(i));
    const float value_gain = c.value_variance / variance;
    const float rate_gain = c.covariance / variance;
    const float surprise = values[i] - c.value;
    c.value += value_gain * surprise;
    c.rate += rate_gain * surprise;
    c.rate_variance -= rate_gain * c.covariance;
    c.covariance *= 1 - value_gain;
    c.value_variance *= 1 - value_gain;
  }
}

void BoxFilter::hold_size() {
  coordinates_[2].rate = 0;
  coordinates_[3].rate = 0;
}

Box BoxFilter::box() const {
  const auto& [x, y, width, height] = coordinates_;
  return {x.value - width.value / 2, y.value - height.value / 2, x.value + width.value / 2,
          y.value + height.value / 2};
}

float BoxFilter::scale_of(int coordinate) const {
  return std::max(coordinates_[2 + coordinate % 2].value, 1.0F);
}

}  // namespace framejet
