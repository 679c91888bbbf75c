#pragma once

#include <array>

#include "framejet/results.hpp"

namespace framejet {

/// A Kalman filter for a box whose centre and size change at a steady rate, one step a frame.
class BoxFilter {
 public:
  explicit BoxFilter(const Box& first);

  void predict();
  void correct(const Box& measured);
  /// For a box that is out of sight: left to grow or shrink, it would soon match nothing.
  void hold_size();
  Box box() const;
  /// Of its centre along x and y, in pixels a frame.
  std::array<float, 2> velocity() const { return {coordinates_[0].rate, coordinates_[1].rate}; }

 private:
  /// No noise couples two coordinates, so the 8x8 covariance is four 2x2 blocks.
  struct Coordinate {
    float value = 0;
    float rate = 0;
    float value_variance = 0;
    float covariance = 0;
    float rate_variance = 0;
  };

  /// The length that the noise of `coordinate` is in proportion to.
  float scale_of(int coordinate) const;

  std::array<Coordinate, 4> coordinates_;  ///< Centre x and y, width, height.
};

}  // namespace framejet
