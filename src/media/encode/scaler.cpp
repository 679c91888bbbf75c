#include "media/encode/scaler.hpp"

#include <algorithm>
#include <cmath>

#include "media/pixels/box_filter.hpp"
#include "media/pixels/render.hpp"

namespace framejet {

Size size_for_width(Size size, int width) {
  const double scale = std::min({1.0 * width / size.width, 1.0 * kMaxPictureSide / size.height,
                                 std::sqrt(1.0 * kMaxPicturePixels / size.width / size.height)});
  const auto scaled = [&](int side) { return std::max<int>(std::lround(scale * side), 1); };
  return {scaled(size.width), scaled(size.height)};
}

Size padded_for(int format, Size size) {
  const int step = 1 << av::pixel_layout(format).log2_chroma_w;
  return {FFALIGN(size.width, step), FFALIGN(size.height, step)};
}

Picture Scaler::shrunk_towards(const Picture& picture, const AVFrame& frame) {
  const Size size = picture.upright_size();
  for (int side = std::min(size.width / frame.width, size.height / frame.height); side > 1;
       --side) {
    const Size small{size.width / side, size.height / side};
    if (can_box_filter(picture, side) && padded_for(frame.format, small) == small) {
      return box_filtered(picture, side, shrunk_samples_);
    }
  }
  return picture;
}

bool Scaler::scale(const Picture& whole, AVFrame& frame) {
  const Picture picture = shrunk_towards(whole, frame);
  if (picture.upright_size() == Size{frame.width, frame.height}) {
    render(picture, canvas_of(frame));
    return true;
  }
  const auto format = static_cast<AVPixelFormat>(frame.format);
  const Size from = padded_for(format, picture.upright_size());
  if (!unscaled_ || unscaled_->format != format ||
      Size{unscaled_->width, unscaled_->height} != from) {
    unscaled_ = av::make_frame(format, from.width, from.height);
  }
  unscaled_->colorspace = frame.colorspace;
  unscaled_->color_range = frame.color_range;
  context_.reset(sws_getCachedContext(context_.release(), from.width, from.height, format,
                                      frame.width, frame.height, format, SWS_BILINEAR, nullptr,
                                      nullptr, nullptr));
  if (!context_) {
    return false;
  }
  render(picture, canvas_of(*unscaled_));
  return sws_scale(context_.get(), unscaled_->data, unscaled_->linesize, 0, from.height, frame.data,
                   frame.linesize) > 0;
}

}  // namespace framejet
