#pragma once

#include <array>

namespace framejet {

/// An affine colour transform: each row multiplies (component 0, 1, 2, constant 1).
using ColorTransform = std::array<std::array<float, 4>, 3>;

enum class ColorMatrix { kRgb, kGray, kBt601, kBt709, kBt2020, kFcc, kSmpte240, kYcgco };

struct ColorCoding {
  ColorMatrix matrix = ColorMatrix::kBt601;
  bool full_range = false;
  int depth = 8;
  int shift = 0;  ///< The number of padding bits below each sample, as in P010.

  bool operator==(const ColorCoding&) const = default;
};

/// Returns the transform from samples to R, G and B in 0..255, for Picture::to_rgb.
ColorTransform rgb_transform(const ColorCoding& coding);

ColorTransform chain(const ColorTransform& first, const ColorTransform& second);
/// The transform must be invertible, unlike the one for ColorMatrix::kGray.
ColorTransform inverse(const ColorTransform& transform);

}  // namespace framejet
