#pragma once

#include <array>
#include <optional>

namespace framejet {

enum class ColorOrder { kRgb, kBgr };

/// How a picture is placed in a model's input.
enum class Fit {
  kLetterbox,
  kTopLeft,
  kStretch,
  kCenterCrop,
  kFullHeight,  ///< From the left, in its own shape unless it is too wide: for a line of text.
};

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

/// How pixels become a model's input: a value is `(pixel * scale - mean) / std`. What is left empty
/// comes from the model's format.
struct PreprocessOptions {
  std::optional<ColorOrder> color;
  std::optional<Fit> fit;
  std::optional<Size> size;  ///< For a model that leaves its height and width open.
  std::optional<float> pad;  ///< The grey around the picture, as a pixel value.
  std::optional<float> scale;
  std::optional<std::array<float, 3>> mean;  ///< In the model's channel order.
  std::optional<std::array<float, 3>> std;
};

}  // namespace framejet
