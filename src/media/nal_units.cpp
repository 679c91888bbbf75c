#include "media/nal_units.hpp"

#include <algorithm>

namespace framejet {

NalUnits::NalUnits(const AVCodecParameters& stream, const AVPacket& packet)
    : rest_(reinterpret_cast<const char*>(packet.data), packet.size) {
  const int field = stream.codec_id == AV_CODEC_ID_H264 ? 4 : 21;  // Of an avcC or hvcC record.
  if (stream.extradata_size > field && stream.extradata[0] == 1) {
    length_bytes_ = (stream.extradata[field] & 3) + 1;
  }
}

std::string_view NalUnits::take() {
  constexpr std::string_view kStartCode("\0\0\1", 3);
  std::size_t length = 0;
  if (length_bytes_ == 0) {
    const std::size_t code = rest_.find(kStartCode);
    rest_.remove_prefix(code == std::string_view::npos ? rest_.size() : code + kStartCode.size());
    length = rest_.find(kStartCode);
  } else {
    for (const char byte : rest_.substr(0, length_bytes_)) {
      length = length << 8 | static_cast<unsigned char>(byte);
    }
    rest_.remove_prefix(std::min(length_bytes_, rest_.size()));
  }
  const std::string_view unit = rest_.substr(0, length);
  rest_.remove_prefix(unit.size());
  return unit.substr(0, unit.find_last_not_of('\0') + 1);
}

}  // namespace framejet
