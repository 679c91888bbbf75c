#pragma once

#include <array>
#include <optional>

#include "base/geometry.hpp"
#include "base/picture.hpp"

namespace framejet {

/// The map that applies `second` after `first`.
Matrix compose(const Matrix& second, const Matrix& first);

/// From the upright picture to its stored pixels.
Matrix upright_to_stored(const Picture& picture);

/// What a model sees of a picture.
struct Region {
  Picture picture;
  Matrix to_upright{};  ///< From the model's input to the upright picture.
  Rect shown;           ///< The input is padding outside it, and where it maps past the picture.
};

/// How a picture is placed in an input. A classifier's picture is often fitted to a size `zoom`
/// times the input's width and height, of which the input is the middle.
struct Fitting {
  // NOLINTNEXTLINE(google-explicit-constructor): a plain Fit is the usual case.
  constexpr Fitting(Fit fit) : mode(fit) {}

  bool operator==(const Fitting&) const = default;

  Fit mode;
  std::optional<std::array<float, 2>> zoom;
};

/// The whole picture, upright and in its displayed shape, placed in an input of `input` pixels.
Region fit_picture(const Picture& picture, Size input, const Fitting& fit);

/// The same for the part of the upright picture that `from_square` takes the unit square to. It
/// counts as at least `min_aspect` times as wide as high.
Region fit_part(const Picture& picture, const Matrix& from_square, Size input, const Fitting& fit,
                double min_aspect = 0);

/// Takes a box from the model's input to the upright picture, and clips it. It may end up empty.
Box to_picture(const Region& region, const Box& box);

}  // namespace framejet
