#include "media/bitstream/h264_sequences.hpp"

#include <string_view>

#include "media/bitstream/nal_units.hpp"

namespace framejet {

bool H264Sequences::begins_anew(const AVPacket& packet) {
  if (stream_.codec_id != AV_CODEC_ID_H264) {
    return false;
  }
  const bool is_first = std::exchange(is_first_, false);
  std::string parameters(new_extradata(packet));
  if ((packet.flags & AV_PKT_FLAG_KEY) == 0) {
    return false;
  }

  constexpr int kIdrSlice = 5;
  constexpr int kSequenceParameters = 7;
  bool is_idr = false;
  for (NalUnits units(stream_, packet); !units.is_done() && !is_idr;) {
    const std::string_view unit = units.take();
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
