#pragma once

#include "media/ffmpeg.hpp"

namespace framejet {

/// Whether decoding from a packet gives the same pictures as decoding the whole stream.
enum class RandomAccess {
  kNone,
  kClosed,  ///< Closed GOP: no later picture refers to an earlier one.
  kOpen,    ///< Open GOP: only the leading pictures refer to the previous GOP.
};

/// Finds random access points in H.264 and HEVC. The keyframe flag is not enough: it also marks the
/// start of a gradual refresh, and does not guarantee that the parameter sets are present.
class RandomAccessFinder {
 public:
  static bool knows(AVCodecID codec) {
    return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC;
  }

  /// `stream` must outlive this object.
  explicit RandomAccessFinder(const AVCodecParameters& stream) : stream_(stream) {}

  /// Call for every packet, in decoding order.
  RandomAccess classify(const AVPacket& packet);

 private:
  const AVCodecParameters& stream_;
  bool has_sets_in_keyframes_ = false;
  bool has_stray_sets_ = false;
};

}  // namespace framejet
