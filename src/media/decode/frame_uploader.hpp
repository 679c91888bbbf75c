#pragma once

#include <memory>
#include <optional>

#include "media/decode/surface_pool.hpp"
#include "media/ffmpeg.hpp"
#include "media/reader.hpp"

namespace framejet {

/// Turns FFmpeg's frames into ours, in host memory or on a GPU.
class FrameUploader {
 public:
  /// Without a GPU, pixels stay where the software decoder left them.
  explicit FrameUploader(const ReadOptions& options);

  /// Null without a GPU.
  SurfacePool* surfaces() { return surfaces_ ? &*surfaces_ : nullptr; }

  /// `orientation` holds if the frame has none of its own. Throws a SourceError with the bare
  /// cause.
  Frame to_frame(av::FramePtr decoded, Orientation orientation);

 private:
  av::FramePtr convert_to_rgb(const AVFrame& frame);

  std::optional<SurfacePool> surfaces_;
  av::ScalerPtr scaler_;
};

}  // namespace framejet
