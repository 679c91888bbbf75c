#pragma once

#include <cstdint>

#include "media/ffmpeg.hpp"

namespace framejet {

/// What one decoder is fed from.
class PacketSource {
 public:
  enum class Next {
    kPacket,
    kBreak,  ///< No packet: the decoder gives up its frames and forgets them, and then reads on.
    kEnd,
  };

  virtual ~PacketSource() = default;

  virtual Next next(AVPacket& packet) = 0;
  /// For the last packet. It comes back with that packet's frame, in av::tag_of.
  virtual std::int64_t tag() const { return 0; }

  virtual const AVCodecParameters& parameters() const = 0;
  virtual AVRational time_base() const = 0;
  /// The container's word, else the frame's.
  virtual AVRational pixel_aspect(AVFrame& frame) const = 0;
};

}  // namespace framejet
