#pragma once

#include <string_view>

#include "media/ffmpeg.hpp"

namespace framejet {

/// The units of an H.264 or HEVC packet, one after another.
class NalUnits {
 public:
  NalUnits(const AVCodecParameters& stream, const AVPacket& packet);

  bool is_done() const { return rest_.empty(); }
  /// From its header on. It may be empty.
  std::string_view take();

 private:
  std::string_view rest_;
  std::size_t length_bytes_ = 0;  ///< Of the size before each unit. With 0, start codes part them.
};

}  // namespace framejet
