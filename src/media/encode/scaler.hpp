#pragma once

#include <cstdint>
#include <vector>

#include "base/picture.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// The size of `width` pixels that has the shape of `size`, within the limits on a picture's size.
Size size_for_width(Size size, int width);

/// Rounds up to whole chroma samples of the pixel format.
Size padded_for(int format, Size size);

/// Scales pictures, and keeps its buffer and filters while their sizes stay. Not thread-safe.
class Scaler {
 public:
  /// Fills all of `frame` with the upright picture, after padding it as `padded_for` does. Returns
  /// false, and leaves the frame as it is, for a ratio that is too extreme for swscale.
  bool scale(const Picture& whole, AVFrame& frame);

 private:
  /// Converting the colours costs most, so a picture first shrinks by a whole factor if it can.
  Picture shrunk_towards(const Picture& picture, const AVFrame& frame);

  std::vector<std::uint8_t> shrunk_samples_;
  av::FramePtr unscaled_;
  av::ScalerPtr context_;
};

}  // namespace framejet
