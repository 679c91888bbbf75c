#pragma once

#include <algorithm>
#include <cstdint>

#include "media/ffmpeg.hpp"

namespace framejet {

/// Offsets the timestamps of a looping video so that they keep increasing. The decoder then sees
/// one long video, and need not be reinitialised.
class LoopTimestamps {
 public:
  /// `period` is the default packet duration, in the stream's time base.
  void shift(AVPacket& packet, std::int64_t period) {
    has_packet_ = true;
    const std::int64_t stamp = packet.pts != AV_NOPTS_VALUE ? packet.pts : packet.dts;
    if (stamp != AV_NOPTS_VALUE && (packet.flags & AV_PKT_FLAG_DISCARD) == 0) {
      start_ = std::min(start_, stamp);
      end_ = std::max(end_, av_sat_add64(stamp, packet.duration > 0 ? packet.duration : period));
    }
    for (std::int64_t* ticks : {&packet.pts, &packet.dts}) {
      *ticks = *ticks != AV_NOPTS_VALUE ? av_sat_add64(*ticks, offset_) : *ticks;
    }
  }

  /// Starts the next pass through the video. Returns false if the last pass had no packets.
  bool begin_next() {
    offset_ = av_sat_add64(offset_, start_ < end_ ? av_sat_sub64(end_, start_) : 0);
    has_repeated_ = true;
    return std::exchange(has_packet_, false);
  }
  bool has_repeated() const { return has_repeated_; }

 private:
  std::int64_t start_ = INT64_MAX;
  std::int64_t end_ = INT64_MIN;
  std::int64_t offset_ = 0;
  bool has_packet_ = false;
  bool has_repeated_ = false;
};

}  // namespace framejet
