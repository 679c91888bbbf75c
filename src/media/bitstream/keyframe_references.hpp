#pragma once

#include <cstdint>
#include <optional>

#include "media/bitstream/keyframe_cadence.hpp"
#include "media/bitstream/picture_status.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// Tracks damage for codecs other than H.264 and HEVC: after a loss, every frame counts as damaged
/// until the next keyframe.
class KeyframeReferences {
 public:
  explicit KeyframeReferences(AVCodecID codec);

  /// Call for every packet, in decoding order.
  PictureStatus check(const AVPacket& packet, TimeGap gap);
  /// Call when the decoder has failed on one of the last `lag` packets.
  void note_failure(int lag);
  void assume_intact() { is_intact_ = true; }

 private:
  bool skips_mpeg_reference(const AVPacket& packet, TimeGap gap);

  bool is_mpeg_;  ///< MPEG-1 or MPEG-2.
  bool is_intact_;
  bool is_predicted_;
  bool has_keyframes_ = false;
  std::int64_t count_ = 0;                     ///< Packets since the last keyframe, inclusive.
  std::int64_t intact_from_ = AV_NOPTS_VALUE;  ///< The PTS of the keyframe that ended the damage.

  // The temporal references of MPEG's last two I or P pictures.
  std::optional<int> anchor_;
  std::optional<int> former_anchor_;
  bool has_b_pictures_ = false;
};

}  // namespace framejet
