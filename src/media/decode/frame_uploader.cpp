#include "media/decode/frame_uploader.hpp"

#include "framejet/error.hpp"

namespace framejet {

Frame FrameUploader::to_frame(av::FramePtr decoded, Orientation orientation) {
  check_picture_size({decoded->width, decoded->height});
  if (!is_describable(planes_of(*decoded))) {
    decoded = convert_to_rgb(*decoded);
  }
  if (surfaces_) {
    const SurfacePool::Placed placed = surfaces_->place(*decoded);
    return {.picture = describe_picture(placed.planes, *decoded, orientation),
            .ready = &placed.surface->ready,
            .owner = placed.surface};
  }
  const Picture picture = describe_picture(planes_of(*decoded), *decoded, orientation);
  // FFmpeg's buffer pool takes the pixels back on any thread, even after the decoder closes.
  return {.picture = picture, .owner = std::move(decoded)};
}

av::FramePtr FrameUploader::convert_to_rgb(const AVFrame& frame) {
  const auto format = static_cast<AVPixelFormat>(frame.format);
  scaler_.reset(sws_getCachedContext(scaler_.release(), frame.width, frame.height, format,
                                     frame.width, frame.height, AV_PIX_FMT_RGB24,
                                     SWS_BILINEAR | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT, nullptr,
                                     nullptr, nullptr));
  if (!scaler_) {
    throw SourceError("pixels of the format {} cannot be converted", av_get_pix_fmt_name(format));
  }
  const ColorCoding coding = color_coding(format, frame);
  const int* matrix = sws_getCoefficients(color_space(coding.matrix));
  constexpr int kUnchanged = 1 << 16;
  sws_setColorspaceDetails(scaler_.get(), matrix, coding.full_range ? 1 : 0, matrix, 1, 0,
                           kUnchanged, kUnchanged);

  av::FramePtr rgb = av::make_frame(AV_PIX_FMT_RGB24, frame.width, frame.height);
  av_frame_copy_props(rgb.get(), &frame);
  sws_scale(scaler_.get(), frame.data, frame.linesize, 0, frame.height, rgb->data, rgb->linesize);
  return rgb;
}

}  // namespace framejet
