#pragma once

#include <cstdint>
#include <optional>

#include "media/bitstream/keyframe_cadence.hpp"
#include "media/bitstream/picture_status.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// For codecs other than H.264 and HEVC: after a known loss, all is damaged up to a keyframe.
class KeyframeReferences {
 public:
  explicit KeyframeReferences(AVCodecID codec);

  /// Takes every packet in order.
  PictureStatus check(const AVPacket& packet, TimeGap gap);
  /// The decoder has failed on one of the last `lag` packets.
  void note_failure(int lag);
  /// Takes the stream to be whole from here on.
  void assume_intact() { is_intact_ = true; }

 private:
  bool skips_mpeg_reference(const AVPacket& packet, TimeGap gap);

  bool is_mpeg_;  ///< MPEG-1 or MPEG-2.
  bool is_intact_;
  bool is_predicted_;
  bool has_keyframes_ = false;
  std::int64_t count_ = 0;                     ///< Of the packets from the last keyframe on.
  std::int64_t intact_from_ = AV_NOPTS_VALUE;  ///< The timestamp of a keyframe that ended damage.

  // The temporal references of MPEG's last two I or P pictures.
  std::optional<int> anchor_;
  std::optional<int> former_anchor_;
  bool has_b_pictures_ = false;
};

}  // namespace framejet
