#pragma once

#include <memory>
#include <optional>

#include "media/ffmpeg.hpp"
#include "media/frame.hpp"
#include "media/surfaces.hpp"

namespace framejet {

/// Turns FFmpeg's frames into ours, in host memory or on a GPU.
class Delivery {
 public:
  /// With null, pixels stay where the software decoder left them.
  explicit Delivery(const std::shared_ptr<cuda::Gpu>& gpu);

  /// Null without a GPU.
  cuda::Stream* stream() { return surfaces_ ? &surfaces_->stream() : nullptr; }

  /// `orientation` holds if the frame has none of its own. Throws a SourceError with the bare
  /// cause.
  Frame deliver(av::FramePtr decoded, Orientation orientation);

 private:
  av::FramePtr convert_to_rgb(const AVFrame& frame);

  std::optional<SurfacePool> surfaces_;
  av::ScalerPtr scaler_;
};

}  // namespace framejet
