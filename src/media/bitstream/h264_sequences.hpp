#pragma once

#include <string>

#include "media/ffmpeg.hpp"

namespace framejet {

/// Detects where an H.264 stream switches to a new SPS, as in concatenated files.
///
/// FFmpeg reinitialises NVDEC only if the size or pixel format changes. If only the number of
/// reference frames grows, NVDEC runs out of surfaces and loses all later frames.
class H264Sequences {
 public:
  /// `stream` must outlive this object.
  explicit H264Sequences(const AVCodecParameters& stream) : stream_(stream) {}

  /// True if the packet is an IDR picture with a changed SPS.
  bool begins_anew(const AVPacket& packet);

 private:
  const AVCodecParameters& stream_;
  std::string parameters_;
  bool is_first_ = true;
};

}  // namespace framejet
