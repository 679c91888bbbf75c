#include "media/bitstream/keyframe_references.hpp"

#include <algorithm>
#include <string_view>

namespace framejet {
namespace {

/// These decoders start without a keyframe, and predict from a grey picture.
constexpr AVCodecID kCodecsThatStartGrey[] = {
    AV_CODEC_ID_MPEG1VIDEO, AV_CODEC_ID_MPEG2VIDEO, AV_CODEC_ID_MPEG4,     AV_CODEC_ID_H263,
    AV_CODEC_ID_FLV1,       AV_CODEC_ID_MSMPEG4V2,  AV_CODEC_ID_MSMPEG4V3, AV_CODEC_ID_WMV1,
    AV_CODEC_ID_WMV2,       AV_CODEC_ID_WMV3,       AV_CODEC_ID_VC1};
/// These decoders reject frames before the first keyframe, which RTP does not always flag.
constexpr AVCodecID kCodecsThatAwaitKeyframes[] = {AV_CODEC_ID_VP8, AV_CODEC_ID_VP9,
                                                   AV_CODEC_ID_AV1};

}  // namespace

KeyframeReferences::KeyframeReferences(AVCodecID codec)
    : is_mpeg_(codec == AV_CODEC_ID_MPEG1VIDEO || codec == AV_CODEC_ID_MPEG2VIDEO),
      is_intact_(std::ranges::count(kCodecsThatStartGrey, codec) == 0),
      is_predicted_(!is_intact_ || std::ranges::count(kCodecsThatAwaitKeyframes, codec) > 0) {}

/// Detects a lost I or P picture from temporal_reference, the position in display order. A B
/// picture must lie between the last two I or P pictures, and a P picture after them.
bool KeyframeReferences::skips_mpeg_reference(const AVPacket& packet, TimeGap gap) {
  constexpr std::string_view kPictureStart("\0\0\1\0", 4);
  constexpr int kIntra = 1, kBidirectional = 3, kPlaces = 1024;
  const std::string_view bytes = av::as_view(packet.data, packet.size);
  const std::size_t start = bytes.find(kPictureStart);
  if (start == std::string_view::npos || start + kPictureStart.size() + 2 > bytes.size()) {
    return false;
  }
  const std::uint8_t* header = packet.data + start + kPictureStart.size();
  const int place = header[0] << 2 | header[1] >> 6;
  const int type = header[1] >> 3 & 7;
  const auto distance_from = [&](std::optional<int> other) {
    return other ? (place - *other + kPlaces * 3 / 2) % kPlaces - kPlaces / 2 : 0;
  };
  const int distance = distance_from(anchor_);
  if (type == kBidirectional) {
    has_b_pictures_ = true;
    return distance > 0 || distance_from(former_anchor_) < 0;
  }
  former_anchor_ = type == kIntra ? std::nullopt : anchor_;
  anchor_ = place;
  const bool skips_place = distance > 1 && !has_b_pictures_ && gap != TimeGap::kNone;
  return type != kIntra && (distance < 0 || skips_place);
}

PictureStatus KeyframeReferences::check(const AVPacket& packet, TimeGap gap) {
  const bool is_key = av::is_key(packet);
  if (is_key) {
    intact_from_ = is_intact_ || count_ == 0 ? AV_NOPTS_VALUE : packet.pts;
    is_intact_ = true;
    has_keyframes_ = true;
    count_ = 0;
  }
  const bool follows_loss =
      is_mpeg_ ? skips_mpeg_reference(packet, gap) : is_predicted_ && gap == TimeGap::kKeyframe;
  is_intact_ = is_intact_ && !follows_loss;
  // In an open GOP, frames displayed before the keyframe depend on the previous GOP.
  const bool leads = packet.pts != AV_NOPTS_VALUE && packet.pts < intact_from_;
  intact_from_ = is_key || leads ? intact_from_ : AV_NOPTS_VALUE;
  ++count_;
  return {.order = leads ? 0 : count_,
          .is_damaged = !is_intact_ || leads,
          .follows_loss = follows_loss,
          .begins_sequence = is_key};
}

void KeyframeReferences::note_failure(int lag) {
  is_intact_ = is_intact_ && !(is_predicted_ && has_keyframes_ && count_ >= lag);
}

}  // namespace framejet
