#pragma once

#include "base/picture.hpp"
#include "framejet/results.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// The 4:2:0 frame that is drawn on and then encoded. The first picture fixes its size, colour
/// coding and pixel aspect.
class VideoCanvas {
 public:
  explicit VideoCanvas(const Picture& first);

  /// Renders the picture, letterboxed if its shape differs, and returns the area that it covers.
  Box show(const Picture& picture);
  AVFrame& frame() const { return *frame_; }

 private:
  Box fit(const Picture& picture);
  av::FramePtr make_like(Size size) const;

  Size first_size_;
  av::FramePtr frame_;
  av::FramePtr unscaled_;
  av::FramePtr scaled_;
  av::ScalerPtr scaler_;
};

}  // namespace framejet
