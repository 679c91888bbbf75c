#pragma once

#include <string>
#include <string_view>

#include "media/bitstream/nal_units.hpp"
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
  bool begins_anew(const AVPacket& packet) {
    if (stream_.codec_id != AV_CODEC_ID_H264) {
      return false;
    }
    const bool is_first = std::exchange(is_first_, false);
    std::string parameters(new_extradata(packet));
    if (!av::is_key(packet)) {
      return false;
    }

    bool is_idr = false;
    for (NalUnits units(stream_, packet); !units.is_done() && !is_idr;) {
      const std::string_view unit = units.take();
      is_idr = h264_unit_type(unit) == kH264Idr;
      if (h264_unit_type(unit) == kH264Sps) {
        parameters += unit;
      }
    }
    if (parameters.empty() || parameters == parameters_) {
      return false;
    }
    parameters_ = std::move(parameters);
    return is_idr && !is_first;
  }

 private:
  const AVCodecParameters& stream_;
  std::string parameters_;
  bool is_first_ = true;
};

}  // namespace framejet
