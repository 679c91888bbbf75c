#pragma once

#include "media/ffmpeg.hpp"

namespace framejet {

/// Whether a decoder that starts at a packet gives exactly the pictures of one that has seen all.
enum class RandomAccess {
  kNone,
  kClosed,  ///< Nothing after it refers to anything before it.
  kOpen,    ///< Only the pictures do that are stored after it and shown before it.
};

/// Finds them in H.264 and HEVC. A keyframe's flag is not enough: it is also set where a picture
/// only begins to be refreshed, and says nothing of the parameter sets that it needs.
class RandomAccessFinder {
 public:
  static bool knows(AVCodecID codec) {
    return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC;
  }

  /// `stream` must outlive it.
  explicit RandomAccessFinder(const AVCodecParameters& stream) : stream_(stream) {}

  /// For every packet in order.
  RandomAccess classify(const AVPacket& packet);

 private:
  const AVCodecParameters& stream_;
  bool has_sets_in_keyframes_ = false;
  bool has_stray_sets_ = false;
};

}  // namespace framejet
