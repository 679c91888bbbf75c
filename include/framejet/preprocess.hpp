#pragma once

#include <array>
#include <optional>

namespace framejet {

enum class ColorOrder { kRgb, kBgr };

/// How a picture is placed in a model's input.
enum class Fit {
  kLetterbox,  ///< Keeps the aspect ratio, centres the picture and pads the rest.
  kTopLeft,    ///< Like kLetterbox, but pads only on the right and at the bottom.
  kStretch,
  kCenterCrop,
  kFullHeight,  ///< For a line of text: fills the height, and is squeezed only if too wide.
};

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

/// How pixels become a model's input: a value is `(pixel * scale - mean) / std`. Empty options take
/// the defaults of the model's format.
struct PreprocessOptions {
  std::optional<ColorOrder> color;
  std::optional<Fit> fit;
  std::optional<Size> size;  ///< The input's size, for a model with dynamic height and width.
  std::optional<float> pad;  ///< The pixel value of the grey padding around the picture.
  std::optional<float> scale;
  std::optional<std::array<float, 3>> mean;  ///< In the model's channel order.
  std::optional<std::array<float, 3>> std;
};

}  // namespace framejet
