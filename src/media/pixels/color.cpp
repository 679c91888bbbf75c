#include "media/pixels/color.hpp"

namespace framejet {
namespace {

/// The matrix for Y in 0..1 and U and V in -0.5..0.5, given the luma coefficients Kr and Kb.
constexpr ColorTransform yuv_to_rgb(float red, float blue) {
  const float green = 1 - red - blue;
  return {{{1, 0, 2 * (1 - red)},
           {1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green},
           {1, 2 * (1 - blue), 0}}};
}

/// In the order of ColorMatrix.
constexpr ColorTransform kUnitTransforms[] = {
    {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}, {{{1, 0, 0}, {1, 0, 0}, {1, 0, 0}}},
    yuv_to_rgb(0.299F, 0.114F),          yuv_to_rgb(0.2126F, 0.0722F),
    yuv_to_rgb(0.2627F, 0.0593F),        yuv_to_rgb(0.30F, 0.11F),
    yuv_to_rgb(0.212F, 0.087F),          {{{1, -1, 1}, {1, 1, 0}, {1, -1, -1}}},
};

}  // namespace

ColorTransform rgb_transform(const ColorCoding& coding) {
  // `unit` is one 8-bit level at this depth, and `top` is the largest sample.
  const auto unit = static_cast<float>(1 << (coding.depth - 8 + coding.shift));
  const auto top = static_cast<float>(((1 << coding.depth) - 1) << coding.shift);
  ColorTransform scale{};
  for (int i = 0; i < 3; ++i) {
    const bool is_chroma = i > 0 && coding.matrix != ColorMatrix::kRgb;
    const float span = coding.full_range ? top : (is_chroma ? 224 : 219) * unit;
    const float zero = is_chroma ? 128 * unit : coding.full_range ? 0 : 16 * unit;
    scale[i][i] = 255 / span;
    scale[i][3] = -zero * scale[i][i];
  }
  return chain(scale, kUnitTransforms[static_cast<int>(coding.matrix)]);
}

ColorTransform chain(const ColorTransform& first, const ColorTransform& second) {
  ColorTransform both{};
  for (int row = 0; row < 3; ++row) {
    both[row][3] = second[row][3];
    for (int column = 0; column < 4; ++column) {
      for (int i = 0; i < 3; ++i) {
        both[row][column] += second[row][i] * first[i][column];
      }
    }
  }
  return both;
}

ColorTransform inverse(const ColorTransform& transform) {
  const auto at = [&](int row, int column) { return transform[row % 3][column % 3]; };
  const auto cofactor = [&](int row, int column) {
    return at(row + 1, column + 1) * at(row + 2, column + 2) -
           at(row + 1, column + 2) * at(row + 2, column + 1);
  };
  const float determinant =
      at(0, 0) * cofactor(0, 0) + at(0, 1) * cofactor(0, 1) + at(0, 2) * cofactor(0, 2);
  ColorTransform undone{};
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) {
      undone[row][column] = cofactor(column, row) / determinant;
      undone[row][3] -= undone[row][column] * transform[column][3];
    }
  }
  return undone;
}

}  // namespace framejet
