#pragma once

#include <optional>
#include <stop_token>

#include "media/demux/demuxer.hpp"
#include "media/demux/timeline.hpp"

namespace framejet {

/// Delays a file's packets to their timestamps, so that the file plays like a camera.
class Pacer final : public PacketSource {
 public:
  /// If set, `frame_rate` replaces the timestamps. A timestamp jump of over ten seconds is treated
  /// as a discontinuity, and not waited out.
  Pacer(Demuxer& demuxer, std::stop_token stop, std::optional<double> frame_rate)
      : demuxer_(demuxer),
        stop_(std::move(stop)),
        uses_timestamps_(demuxer.has_timestamps() && !frame_rate),
        timeline_(frame_rate ? 1 / *frame_rate : demuxer.period_seconds(), 10) {}

  /// Starts pacing, as if the last packet had just been due. Earlier packets are not delayed.
  void start() { origin_ = origin_.value_or(Instant::clock::now() - last_); }

  /// When the last packet was due, even if it was read late. Empty before `start`.
  std::optional<Instant> due() const {
    return origin_ ? std::optional(*origin_ + last_) : std::nullopt;
  }

  Next next(AVPacket& packet) override {
    if (demuxer_.next(packet) == Next::kEnd) {
      return Next::kEnd;
    }
    std::optional<double> stamp;
    if (uses_timestamps_ && packet.dts != AV_NOPTS_VALUE) {
      stamp = packet.dts * av_q2d(time_base());
    }
    last_ = as_duration(timeline_.advance(stamp, 0).time);
    if (origin_) {
      sleep_until(*origin_ + last_, stop_);
    }
    return Next::kPacket;
  }

  const AVCodecParameters& parameters() const override { return demuxer_.parameters(); }
  AVRational time_base() const override { return demuxer_.time_base(); }
  AVRational pixel_aspect(AVFrame& frame) const override { return demuxer_.pixel_aspect(frame); }

 private:
  Demuxer& demuxer_;
  std::stop_token stop_;
  bool uses_timestamps_;
  Timeline timeline_;
  Instant::duration last_{};       ///< The last packet's time in the file.
  std::optional<Instant> origin_;  ///< The wall-clock time of the file's time 0.
};

}  // namespace framejet
