#include "media/encode/video_canvas.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "media/pixels/pixel_format.hpp"
#include "media/pixels/render.hpp"

namespace framejet {
namespace {

Size rounded_up_to_even(Size size) { return {FFALIGN(size.width, 2), FFALIGN(size.height, 2)}; }

Size size_of(const AVFrame& frame) { return {frame.width, frame.height}; }

/// Prefers the picture's own colour coding, which avoids a conversion.
ColorCoding video_coding_for(const Picture& picture) {
  for (const ColorMatrix matrix :
       {ColorMatrix::kBt601, ColorMatrix::kBt709, ColorMatrix::kBt2020}) {
    for (const bool full_range : {false, true}) {
      if (has_coding(picture, {matrix, full_range})) {
        return {matrix, full_range};
      }
    }
  }
  return {ColorMatrix::kBt709};
}

}  // namespace

VideoCanvas::VideoCanvas(const Picture& first) : first_size_(first.upright_size()) {
  const Size size = rounded_up_to_even(first_size_);
  const ColorCoding coding = video_coding_for(first);
  frame_ = av::make_frame(AV_PIX_FMT_YUV420P, size.width, size.height);
  frame_->colorspace = color_space(coding.matrix);
  frame_->color_range = coding.full_range ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
  frame_->sample_aspect_ratio = upright_pixel_aspect(first);
}

Box VideoCanvas::show(const Picture& picture) {
  if (av_frame_is_writable(frame_.get()) == 0) {  // The encoder still references the last frame.
    frame_ = make_like(size_of(*frame_));
  }
  if (picture.upright_size() != first_size_ ||
      av_cmp_q(upright_pixel_aspect(picture), frame_->sample_aspect_ratio) != 0) {
    return fit(picture);
  }
  render(picture, canvas_of(*frame_));
  return {0, 0, static_cast<float>(first_size_.width), static_cast<float>(first_size_.height)};
}

Box VideoCanvas::fit(const Picture& picture) {
  const Size from = picture.upright_size();
  const double width =
      from.width * av_q2d(upright_pixel_aspect(picture)) / av_q2d(frame_->sample_aspect_ratio);
  const double scale = std::min(frame_->width / width, 1.0 * frame_->height / from.height);
  const auto even = [](double length) {
    return 2 * std::max(static_cast<int>(std::lround(length / 2)), 1);
  };
  const Size to{even(width * scale), even(from.height * scale)};
  const int left = (frame_->width - to.width) / 4 * 2;
  const int top = (frame_->height - to.height) / 4 * 2;

  const Size whole = rounded_up_to_even(from);
  if (!unscaled_ || size_of(*unscaled_) != whole || size_of(*scaled_) != to) {
    unscaled_ = make_like(whole);
    scaled_ = make_like(to);  // A separate buffer, because swscale may write past a row's end.
    scaler_.reset(sws_getContext(whole.width, whole.height, AV_PIX_FMT_YUV420P, to.width, to.height,
                                 AV_PIX_FMT_YUV420P, SWS_BILINEAR, nullptr, nullptr, nullptr));
  }
  render(picture, canvas_of(*unscaled_));
  // If swscale rejects an extreme ratio, the frame stays black.
  const bool has_pixels =
      scaler_ && sws_scale(scaler_.get(), unscaled_->data, unscaled_->linesize, 0, whole.height,
                           scaled_->data, scaled_->linesize) > 0;

  const Canvas canvas = canvas_of(*frame_);
  for (int i = 0; i < 3; ++i) {
    const Canvas::Channel& channel = canvas.channels[i];
    const int shift = channel.shift;
    std::memset(channel.data, static_cast<int>(std::lround(canvas.from_rgb[i][3])),
                static_cast<std::size_t>(channel.pitch_bytes) * (frame_->height >> shift));
    if (has_pixels) {
      av_image_copy_plane(channel.row(top >> shift) + (left >> shift), channel.pitch_bytes,
                          scaled_->data[i], scaled_->linesize[i], to.width >> shift,
                          to.height >> shift);
    }
  }
  return {static_cast<float>(left), static_cast<float>(top),
          left + 1.0F * to.width * from.width / whole.width,
          top + 1.0F * to.height * from.height / whole.height};
}

av::FramePtr VideoCanvas::make_like(Size size) const {
  av::FramePtr frame = av::make_frame(AV_PIX_FMT_YUV420P, size.width, size.height);
  av_frame_copy_props(frame.get(), frame_.get());
  return frame;
}

}  // namespace framejet
