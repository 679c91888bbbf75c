#pragma once

#include <array>

#include "framejet/results.hpp"

namespace framejet {

/// A Kalman filter for a box whose centre and size change at a steady rate, in continuous time.
class KalmanFilter {
 public:
  explicit KalmanFilter(const Box& first);

  void predict(float seconds);
  void correct(const Box& measured);
  /// For a box that is out of sight: left to grow or shrink, it would soon match nothing.
  void hold_size() { size_.rate = {}; }
  /// For an object that stands still, whose velocity is only its boxes' jitter.
  void hold_position() { centre_.rate = {}; }

  Box box() const;
  /// Of its centre along x and y, in pixels a second.
  std::array<float, 2> velocity() const { return centre_.rate; }
  /// The standard deviation of its centre, in sizes of the box.
  float position_deviation() const;

 private:
  /// Two coordinates. No noise couples them, and all noise is in proportion to the box, so they
  /// share one 2x2 covariance, whose unit of length is the box's size.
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
