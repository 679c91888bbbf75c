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
  if (!av::is_key(packet)) {
    return false;
  }

  bool is_idr = false;
  for (NalUnits units(stream_, packet); !units.is_done() && !is_idr;) {
    const std::string_view unit = units.take();
    is_idr = h264_unit_type(unit) == kH264Idr;
    if (h264_unit_type(unit) == kH264Sps) {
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
