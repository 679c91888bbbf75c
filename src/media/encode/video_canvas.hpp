#pragma once

#include "base/picture.hpp"
#include "framejet/results.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// The 4:2:0 frame of a video that is being written. It takes its form from the first picture.
class VideoCanvas {
 public:
  explicit VideoCanvas(const Picture& first);

  /// Returns where the picture went: on all of the frame, or if its size or pixel aspect is not
  /// that of the first, between black bars.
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
