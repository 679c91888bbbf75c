#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "media/bitstream/bit_reader.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// The units of an H.264 or HEVC packet, one after another.
class NalUnits {
 public:
  NalUnits(const AVCodecParameters& stream, const AVPacket& packet);
  /// Each unit follows its size in `length_bytes`, or with 0 a start code.
  NalUnits(std::string_view bytes, std::size_t length_bytes)
      : rest_(bytes), length_bytes_(length_bytes) {}

  bool is_done() const { return rest_.empty(); }
  /// From its header on. It may be empty.
  std::string_view take();
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  std::size_t length_bytes_ = 0;  ///< Of the size before each unit. With 0, start codes part them.
};

/// The parameter sets in a stream's extradata: an avcC or hvcC record, or units with start codes.
std::vector<std::string_view> units_of_extradata(AVCodecID codec, std::string_view extradata);
/// What replaces the stream's extradata from this packet on, or empty.
std::string_view new_extradata(const AVPacket& packet);

/// The fields of the recovery point among the messages of an SEI unit, if there is one.
std::optional<BitReader> find_recovery_point(std::string_view messages);

}  // namespace framejet
