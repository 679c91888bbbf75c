#pragma once

#include <array>

#include "framejet/results.hpp"

namespace framejet {

/// A constant-velocity Kalman filter on a box's centre and size, in continuous time.
class KalmanFilter {
 public:
  explicit KalmanFilter(const Box& first);

  void predict(float seconds);
  void correct(const Box& measured);
  /// For an occluded object: a box that kept growing or shrinking would soon match nothing.
  void hold_size() { size_.rate = {}; }
  /// For a stationary object, whose estimated velocity is only detection jitter.
  void hold_position() { centre_.rate = {}; }

  Box box() const;
  /// In pixels per second.
  std::array<float, 2> velocity() const { return centre_.rate; }
  /// The standard deviation of the centre, in box sizes.
  float position_deviation() const;

 private:
  /// Two independent coordinates with the same noise, which is proportional to the box's size. So
  /// they share one 2x2 covariance of value and rate, in box sizes.
  struct Axes {
    explicit Axes(std::array<float, 2> first, float rate_deviation);
    void predict(float seconds);
    void correct(std::array<float, 2> measured);

    std::array<float, 2> value;
    std::array<float, 2> rate{};
    float value_variance;
    float covariance = 0;
    float rate_variance;
  };

  Axes centre_;
  Axes size_;
};

}  // namespace framejet
