#include "media/h264_sequences.hpp"

#include <algorithm>
#include <string_view>

namespace framejet {
namespace {

/// Removes the first NAL unit from `rest`, and returns it.
std::string_view take_unit(std::string_view& rest, std::size_t length_bytes) {
  constexpr std::string_view kStartCode("\0\0\1", 3);
  std::size_t length = 0;
  if (length_bytes == 0) {
    const std::size_t code = rest.find(kStartCode);
    rest.remove_prefix(code == std::string_view::npos ? rest.size() : code + kStartCode.size());
    length = rest.find(kStartCode);
  } else {
    for (const char byte : rest.substr(0, length_bytes)) {
      length = length << 8 | static_cast<unsigned char>(byte);
    }
    rest.remove_prefix(std::min(length_bytes, rest.size()));
  }
  const std::string_view unit = rest.substr(0, length);
  rest.remove_prefix(unit.size());
  return unit.substr(0, unit.find_last_not_of('\0') + 1);
}

}  // namespace

H264Sequences::H264Sequences(const AVCodecParameters& stream)
    : is_h264_(stream.codec_id == AV_CODEC_ID_H264) {
  if (is_h264_ && stream.extradata_size > 4 && stream.extradata[0] == 1) {
    length_bytes_ = (stream.extradata[4] & 3) + 1;
  }
}

bool H264Sequences::begins_anew(const AVPacket& packet) {
  if (!is_h264_) {
    return false;
  }
  const bool is_first = std::exchange(is_first_, false);
  std::string parameters;
  for (int i = 0; i < packet.side_data_elems; ++i) {
    if (const AVPacketSideData& side = packet.side_data[i];
        side.type == AV_PKT_DATA_NEW_EXTRADATA) {
      parameters.assign(side.data, side.data + side.size);
    }
  }
  if ((packet.flags & AV_PKT_FLAG_KEY) == 0) {
    return false;
  }

  constexpr int kIdrSlice = 5;
  constexpr int kSequenceParameters = 7;
  bool is_idr = false;
  std::string_view rest(reinterpret_cast<const char*>(packet.data), packet.size);
  while (!rest.empty() && !is_idr) {
    const std::string_view unit = take_unit(rest, length_bytes_);
    const int type = unit.empty() ? 0 : unit[0] & 0x1f;
    is_idr = type == kIdrSlice;
    if (type == kSequenceParameters) {
      parameters += unit;
    }
  }
  if (parameters.empty() || parameters == parameters_) {
    return false;
  }
  parameters_ = std::move(parameters);
  return is_idr && !is_first;
}

}  // namespace framejet
