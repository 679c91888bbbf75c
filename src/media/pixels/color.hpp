#pragma once

#include <array>

namespace framejet {

/// Rows that are applied to (first, second, third value, 1).
using ColorTransform = std::array<std::array<float, 4>, 3>;

/// What a picture's three samples mean.
enum class ColorMatrix { kRgb, kGray, kBt601, kBt709, kBt2020, kFcc, kSmpte240, kYcgco };

struct ColorCoding {
  ColorMatrix matrix = ColorMatrix::kBt601;
  bool full_range = false;
  int depth = 8;
  int shift = 0;  ///< The unused bits below a sample, as in P010.

  bool operator==(const ColorCoding&) const = default;
};

/// From samples to R, G and B in 0..255, as in Picture::to_rgb.
ColorTransform rgb_transform(const ColorCoding& coding);

/// The transform that applies `first`, then `second`.
ColorTransform chain(const ColorTransform& first, const ColorTransform& second);
/// Not for grey, which has none.
ColorTransform inverse(const ColorTransform& transform);

}  // namespace framejet
