#pragma once

#include <array>
#include <cstdint>

#include "base/picture.hpp"
#include "media/ffmpeg.hpp"
#include "media/pixels/color.hpp"

namespace framejet {

/// Pixels as FFmpeg lays them out, in host or device memory.
struct Planes {
  AVPixelFormat format = AV_PIX_FMT_NONE;
  Size size;
  std::array<const std::uint8_t*, 4> data{};
  std::array<int, 4> pitch_bytes{};
};

/// Of a software or a CUDA frame, without its padding.
Planes planes_of(const AVFrame& frame);

/// False for what needs converting first: palettes, samples that share a byte, floats, Bayer
/// mosaics, the other byte order and rows stored bottom up.
bool is_describable(const Planes& planes);

/// Describes `planes` in place, with the colour tags, pixel aspect and orientation of `frame`.
/// `orientation` holds if the frame has none of its own.
Picture describe_picture(const Planes& planes, const AVFrame& frame, Orientation orientation);

/// Untagged pictures are limited-range BT.601, as in FFmpeg's own conversion and thus in OpenCV.
ColorCoding color_coding(AVPixelFormat format, const AVFrame& frame);
AVColorSpace color_space(ColorMatrix matrix);

/// The nearest quarter turn and mirror. Null is upright.
Orientation orientation_of(const std::int32_t* display_matrix);

bool exceeds_picture_limits(Size size);
/// Throws a SourceError with the bare cause.
void check_picture_size(Size size);
/// The same, for a size that FFmpeg refused before we saw it, and named only in its log.
void check_logged_size(const std::string& logged);

}  // namespace framejet
