#pragma once

#include <string>

#include "media/ffmpeg.hpp"

namespace framejet {

/// Notices where an H.264 stream begins anew with other parameters, as at a join.
///
/// FFmpeg sets NVDEC up again only if the size or the pixel format changes. If just the number of
/// reference frames grows, it runs out of surfaces and loses every frame from there on.
class H264Sequences {
 public:
  /// `stream` must outlive it.
  explicit H264Sequences(const AVCodecParameters& stream) : stream_(stream) {}

  /// True if nothing from this packet on refers to an earlier one, and its parameters are new.
  bool begins_anew(const AVPacket& packet);

 private:
  const AVCodecParameters& stream_;
  std::string parameters_;
  bool is_first_ = true;
};

}  // namespace framejet
