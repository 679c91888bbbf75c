#pragma once

#include <cmath>
#include <cstdint>

#include "media/ffmpeg.hpp"

namespace framejet {

/// What a gap in the timestamps before a packet suggests is missing.
enum class TimeGap { kNone, kFrames, kKeyframe };

/// Detects a lost keyframe that the headers cannot reveal: in a constant-rate stream, exactly one
/// frame time is missing where the next keyframe was due. Gaps elsewhere prove nothing, since
/// cameras and encoders also skip frames.
class KeyframeCadence {
 public:
  /// Call for every packet, in decoding order.
  TimeGap gap_before(const AVPacket& packet) {
    const std::int64_t stamp = packet.dts != AV_NOPTS_VALUE ? packet.dts : packet.pts;
    const double delta = static_cast<double>(stamp) - last_stamp_;
    const auto spans = [&](int frames) { return std::abs(delta - frames * delta_) < delta_ / 4; };
    const bool is_key = av::is_key(packet);
    const bool is_lost = !is_key && interval_ > 1 && since_keyframe_ == interval_ &&
                         steady_frames_ >= interval_ && spans(2);
    const TimeGap gap = steady_frames_ >= kMinSteadyFrames && delta > 1.5 * delta_
                            ? TimeGap::kFrames
                            : TimeGap::kNone;
    if (is_key) {
      interval_ = since_keyframe_;
      since_keyframe_ = 1;
    } else if (is_lost) {
      since_keyframe_ = 2;
    } else if (since_keyframe_ > 0) {
      ++since_keyframe_;
    }
    if (!is_lost) {
      steady_frames_ = spans(1) ? steady_frames_ + 1 : 0;
      delta_ = delta;
    }
    last_stamp_ = static_cast<double>(stamp);
    return is_lost ? TimeGap::kKeyframe : gap;
  }

 private:
  static constexpr int kMinSteadyFrames = 3;

  double last_stamp_ = 0;
  double delta_ = 0;
  std::int64_t steady_frames_ = 0;
  /// Packets since the last keyframe, inclusive; 0 before the first.
  std::int64_t since_keyframe_ = 0;
  std::int64_t interval_ = 0;
};

}  // namespace framejet
