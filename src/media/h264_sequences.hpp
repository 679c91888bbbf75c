#pragma once

#include <cstdint>
#include <string>

#include "media/ffmpeg.hpp"

namespace framejet {

/// Notices where an H.264 stream begins anew with other parameters, as at a join.
///
/// FFmpeg sets NVDEC up again only if the size or the pixel format changes. If just the number of
/// reference frames grows, it runs out of surfaces and loses every frame from there on.
class H264Sequences {
 public:
  explicit H264Sequences(const AVCodecParameters& stream);

  /// True if nothing from this packet on refers to an earlier one, and its parameters are new.
  bool begins_anew(const AVPacket& packet);

 private:
  bool is_h264_;
  int length_bytes_ = 0;  ///< Of the size before each unit. With 0, start codes part the units.
  std::string parameters_;
  bool is_first_ = true;
};

}  // namespace framejet
