#include "preprocess/sampler.hpp"

#include <algorithm>

#include "base/tensor/layout.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

sampling::Extent extent_of(int pixels, int shift) {
  return {static_cast<int>(divide_up(pixels, 1 << shift)), 1.0F / static_cast<float>(1 << shift)};
}

}  // namespace

ImagePort image_port(const TensorType& type) {
  const Shape& shape = type.shape;
  const bool single = shape.size() == 3 || (shape.size() == 4 && shape[0] == 1);
  if (single && (is_float(type.element) || type.element == DataType::kUint8)) {
    const std::span<const std::int64_t> axes = std::span(shape).last(3);
    const bool is_grey = shape.size() == 4 && axes[0] != 3 && axes[2] != 3;
    const int channels = is_grey ? 1 : 3;
    const bool channels_last = axes[0] != channels;
    const std::int64_t height = axes[channels_last ? 0 : 1];
    const std::int64_t width = axes[channels_last ? 1 : 2];
    if (axes[channels_last ? 2 : 0] == channels && std::min(width, height) > 0 &&
        std::max(width, height) <= kMaxPictureSide) {
      return {type, {static_cast<int>(width), static_cast<int>(height)}, channels_last, channels};
    }
  }
  throw ModelError(
      "expected a float or uint8 picture of 1x3xHxW or 1xHxWx3 as input, or a grey one, found {}",
      to_string(type));
}

sampling::Job make_sampling_job(const Region& region, ColorOrder color, int channels) {
  const Picture& picture = region.picture;
  const Component& luma = picture.components[0];
  const Component& chroma = picture.components[1];
  sampling::Job job{
      .luma = {extent_of(picture.size.width, luma.shift_x),
               extent_of(picture.size.height, luma.shift_y)},
      .chroma = {extent_of(picture.size.width, chroma.shift_x),
                 extent_of(picture.size.height, chroma.shift_y)},
      .sample_bytes = picture.sample_bytes,
      .left = region.shown.left,
      .top = region.shown.top,
      .right = region.shown.right,
      .bottom = region.shown.bottom,
  };
  const Matrix to_stored = compose(upright_to_stored(picture), region.to_upright);
  for (int i = 0; i < 3; ++i) {
    const Component& component = picture.components[i];
    job.planes[i] = {component.data, component.pitch_bytes, component.step_bytes};
    std::ranges::copy(to_stored[i], job.to_stored[i]);
    std::ranges::copy(picture.to_rgb[color == ColorOrder::kRgb ? i : 2 - i], job.to_color[i]);
  }
  for (int i = 0; i < 4 && channels == 1; ++i) {  // The luma weights of OpenCV and Pillow.
    const auto& rgb = picture.to_rgb;
    job.to_color[0][i] = 0.299F * rgb[0][i] + 0.587F * rgb[1][i] + 0.114F * rgb[2][i];
  }
  return job;
}

sampling::Normalization make_normalization(const Preprocessing& preprocessing) {
  sampling::Normalization normalization{.pad = preprocessing.pad};
  for (int channel = 0; channel < 3; ++channel) {
    normalization.gain[channel] = preprocessing.scale / preprocessing.std[channel];
    normalization.bias[channel] = -preprocessing.mean[channel] / preprocessing.std[channel];
  }
  return normalization;
}

}  // namespace framejet
