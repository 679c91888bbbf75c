#include "vision/region.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace framejet {
namespace {

/// Where the whole picture lies along one axis of the input. A crop starts before 0.
struct Placement {
  double start = 0;
  double length = 0;
};

/// Both numbers are whole, and rounded as in the models' training: half a pixel of difference blurs
/// every sample, which costs YOLOv8n 0.7 AP.
Placement place(double scaled_length, int input_length, Fit fit) {
  switch (fit) {
    case Fit::kStretch:
      return {0, static_cast<double>(input_length)};
    case Fit::kTopLeft:  // YOLOX cuts the fraction off.
      return {0, std::max(1.0, std::floor(scaled_length + 1e-6))};
    case Fit::kLetterbox:
    case Fit::kCenterCrop:
      break;
  }
  const double length = std::max(1.0, std::nearbyint(scaled_length));  // Ties to even, as Python.
  return {std::trunc((input_length - length) / 2), length};
}

}  // namespace

Matrix compose(const Matrix& second, const Matrix& first) {
  Matrix product{};
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) {
      for (int i = 0; i < 3; ++i) {
        product[row][column] += second[row][i] * first[i][column];
      }
    }
  }
  return product;
}

Matrix upright_to_stored(const Picture& picture) {
  const double w = picture.size.width;
  const double h = picture.size.height;
  switch (picture.orientation) {
    case Orientation::kMirror:
      return {{{-1, 0, w}, {0, 1, 0}, {0, 0, 1}}};
    case Orientation::kTurn180:
      return {{{-1, 0, w}, {0, -1, h}, {0, 0, 1}}};
    case Orientation::kFlip:
      return {{{1, 0, 0}, {0, -1, h}, {0, 0, 1}}};
    case Orientation::kTranspose:
      return {{{0, 1, 0}, {1, 0, 0}, {0, 0, 1}}};
    case Orientation::kTurn90:
      return {{{0, 1, 0}, {-1, 0, h}, {0, 0, 1}}};
    case Orientation::kTransverse:
      return {{{0, -1, w}, {-1, 0, h}, {0, 0, 1}}};
    case Orientation::kTurn270:
      return {{{0, -1, w}, {1, 0, 0}, {0, 0, 1}}};
    case Orientation::kUpright:
      break;
  }
  return {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
}

Region fit_picture(const Picture& picture, Size input, Fit fit) {
  const Size upright = picture.upright_size();
  const bool on_its_side = picture.orientation >= Orientation::kTranspose;
  const double width = upright.width * (on_its_side ? 1 : picture.pixel_aspect);
  const double height = upright.height * (on_its_side ? picture.pixel_aspect : 1);
  const double scale = fit == Fit::kCenterCrop
                           ? std::max(input.width / width, input.height / height)
                           : std::min(input.width / width, input.height / height);

  const Placement x = place(width * scale, input.width, fit);
  const Placement y = place(height * scale, input.height, fit);
  const double step_x = upright.width / x.length;
  const double step_y = upright.height / y.length;
  const auto within = [](double edge, double limit) {
    return static_cast<int>(std::clamp(edge, 0.0, limit));
  };
  return {
      .picture = picture,
      .to_upright = {{{step_x, 0, -x.start * step_x}, {0, step_y, -y.start * step_y}, {0, 0, 1}}},
      .shown = {within(x.start, input.width), within(y.start, input.height),
                within(x.start + x.length, input.width), within(y.start + y.length, input.height)},
  };
}

Box to_picture(const Region& region, const Box& box) {
  constexpr float kFar = std::numeric_limits<float>::infinity();
  const Matrix& m = region.to_upright;
  const Size size = region.picture.upright_size();
  Box bounds{kFar, kFar, -kFar, -kFar};
  for (const double x : {box.x1, box.x2}) {
    for (const double y : {box.y1, box.y2}) {
      const double w = m[2][0] * x + m[2][1] * y + m[2][2];
      const auto along = [&](int axis, double limit) {
        const double mapped = (m[axis][0] * x + m[axis][1] * y + m[axis][2]) / w;
        return static_cast<float>(std::min(std::max(0.0, mapped), limit));
      };
      const float u = along(0, size.width);
      const float v = along(1, size.height);
      bounds = {std::min(bounds.x1, u), std::min(bounds.y1, v), std::max(bounds.x2, u),
                std::max(bounds.y2, v)};
    }
  }
  return bounds;
}

}  // namespace framejet
