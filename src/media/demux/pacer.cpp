#include "media/demux/pacer.hpp"

namespace framejet {

// A timestamp jump of over ten seconds is treated as a discontinuity, and not waited out.
Pacer::Pacer(Demuxer& demuxer, std::stop_token stop, std::optional<double> frame_rate)
    : demuxer_(demuxer),
      stop_(std::move(stop)),
      uses_timestamps_(demuxer.has_timestamps() && !frame_rate),
      timeline_(frame_rate ? 1 / *frame_rate : demuxer.period_seconds(), 10) {}

void Pacer::start() { origin_ = origin_.value_or(Instant::clock::now() - last_); }

std::optional<Instant> Pacer::due() const {
  return origin_ ? std::optional(*origin_ + last_) : std::nullopt;
}

PacketSource::Next Pacer::next(AVPacket& packet) {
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

}  // namespace framejet
