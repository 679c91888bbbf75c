#include "media/bitstream/random_access.hpp"

#include "media/bitstream/nal_units.hpp"

namespace framejet {
namespace {

/// What a packet contains up to its first slice.
struct Preamble {
  bool has_sequence_set = false;
  bool has_picture_set = false;
  RandomAccess entry = RandomAccess::kNone;
};

/// True for a recovery point SEI whose recovery_frame_cnt is 0 (H.264, D.1.8).
bool recovers_at_once(std::string_view messages) {
  std::optional<BitReader> point = find_recovery_point(messages);
  return point && point->ue() == 0 && !point->has_failed();
}

Preamble read_h264(NalUnits units) {
  Preamble preamble;
  bool is_recovery_point = false;
  while (!units.is_done()) {
    const std::string_view unit = units.take();
    const int type = h264_unit_type(unit);
    preamble.has_sequence_set |= type == kH264Sps;
    preamble.has_picture_set |= type == kH264Pps;
    is_recovery_point |= type == kH264Sei && recovers_at_once(unit.substr(1));
    if (type >= kH264Slice && type <= kH264Idr) {
      const RandomAccess otherwise = is_recovery_point ? RandomAccess::kOpen : RandomAccess::kNone;
      preamble.entry = type == kH264Idr ? RandomAccess::kClosed : otherwise;
      break;
    }
  }
  return preamble;
}

Preamble read_hevc(NalUnits units) {
  constexpr int kFirstBla = 16, kCra = 21, kLastSlice = 31, kSequenceSet = 33, kPictureSet = 34;
  Preamble preamble;
  while (!units.is_done()) {
    const std::string_view unit = units.take();
    const int type = unit.empty() ? kLastSlice + 1 : unit[0] >> 1 & 0x3f;
    preamble.has_sequence_set |= type == kSequenceSet;
    preamble.has_picture_set |= type == kPictureSet;
    if (type <= kLastSlice) {
      const RandomAccess otherwise = type == kCra ? RandomAccess::kOpen : RandomAccess::kNone;
      preamble.entry = type >= kFirstBla && type < kCra ? RandomAccess::kClosed : otherwise;
      break;
    }
  }
  return preamble;
}

}  // namespace

RandomAccess RandomAccessFinder::classify(const AVPacket& packet) {
  const NalUnits units(stream_, packet);
  const Preamble found = stream_.codec_id == AV_CODEC_ID_H264 ? read_h264(units) : read_hevc(units);
  const bool is_key = av::is_key(packet);
  const bool has_all_sets = is_key && found.has_sequence_set && found.has_picture_set;
  // After an SPS or PPS outside a keyframe, no keyframe is known to be decodable on its own.
  has_stray_sets_ |= (found.has_sequence_set || found.has_picture_set) && !has_all_sets;
  has_stray_sets_ |=
      av_packet_get_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA, nullptr) != nullptr;
  has_sets_in_keyframes_ |= has_all_sets;
  const bool is_whole = (packet.flags & AV_PKT_FLAG_CORRUPT) == 0;
  const bool stands_alone = !has_stray_sets_ && (has_all_sets || !has_sets_in_keyframes_);
  return is_key && is_whole && stands_alone ? found.entry : RandomAccess::kNone;
}

}  // namespace framejet
