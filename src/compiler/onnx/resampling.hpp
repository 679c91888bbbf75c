#pragma once

// Converts the modes of ONNX's Resize into the tables of op::Resize.

#include <string_view>

#include "compiler/ir/ops.hpp"

namespace framejet::onnx {

/// The attributes of ONNX's Resize. Each array of names is in the order of its enum.
struct Resampling {
  enum class Filter { kNearest, kLinear, kCubic };
  static constexpr std::string_view kFilters[] = {"nearest", "linear", "cubic"};

  enum class Mapping {
    kHalfPixel,
    kSymmetric,
    kPyTorch,
    kCorners,
    kAsymmetric,
    kTensorFlow,
    kCrop
  };
  static constexpr std::string_view kMappings[] = {
      "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"};

  /// kLegacy applies before opset 11: floor when upsampling, and ceil when downsampling.
  enum class Rounding { kHalfDown, kHalfUp, kDown, kUp, kLegacy };
  static constexpr std::string_view kRoundings[] = {"round_prefer_floor", "round_prefer_ceil",
                                                    "floor", "ceil"};

  Filter filter = Filter::kNearest;
  Mapping mapping = Mapping::kHalfPixel;
  Rounding rounding = Rounding::kHalfDown;
  float cubic_coefficient = -0.75F;
  bool antialias = false;
  bool exclude_outside = false;
};

struct AxisScaling {
  int axis = 0;
  std::int64_t from = 1;
  std::int64_t to = 1;
  float scale = 1;
  float crop_start = 0;
  float crop_end = 1;
};

float source_coordinate(Resampling::Mapping mapping, const AxisScaling& scaling,
                        std::int64_t index);

op::Resize::Axis resampling_table(const Resampling& mode, const AxisScaling& scaling);

}  // namespace framejet::onnx
