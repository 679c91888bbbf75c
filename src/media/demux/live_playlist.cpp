#include "media/demux/live_playlist.hpp"

#include <algorithm>

#include "framejet/error.hpp"

namespace framejet {

int LivePlaylist::segments_back(Instant now) const {
  constexpr std::chrono::seconds kShortOutage(15);
  return was_live_ && now - due_ < kShortOutage ? 3 : 1;
}

void LivePlaylist::begin(const Demuxer& demuxer) {
  const bool is_live = !demuxer.length_seconds();
  if (was_live_ && !is_live) {
    throw SourceError("its stream has ended");
  }
  if (!is_live) {
    passed_.clear();  // A finished recording that is configured as a camera replays from its start.
  }
  was_live_ = is_live;
  has_overlapped_ = false;
  tick_seconds_ = av_q2d(demuxer.time_base());
  period_seconds_ = demuxer.period_seconds();
  is_starting_ = true;
}

std::optional<Instant> LivePlaylist::schedule(const AVPacket& packet, Instant now) {
  const std::pair identity(packet.pts, packet.size);
  if (is_starting_ && std::ranges::find(passed_, identity) != passed_.end()) {
    has_overlapped_ = true;
    return std::nullopt;
  }
  constexpr std::size_t kRememberedPackets = 4096;  // Over a minute, at 60 frames a second.
  if (passed_.size() == kRememberedPackets) {
    passed_.pop_front();
  }
  passed_.push_back(identity);

  if (std::exchange(is_starting_, false) && !has_overlapped_) {
    constexpr double kLongestPauseSeconds = 10;
    timeline_ = Timeline(period_seconds_, kLongestPauseSeconds);
    planned_ = due_ = now;
    last_seconds_ = 0;
  }
  std::optional<double> stamp;
  if (packet.dts != AV_NOPTS_VALUE) {
    stamp = static_cast<double>(packet.dts) * tick_seconds_;
  }
  const double seconds = timeline_.advance(stamp, 0).time;
  const double delta = seconds - std::exchange(last_seconds_, seconds);
  // Play slightly fast, or a camera with a faster clock would build up an ever longer delay.
  constexpr double kSpeed = 1.001;
  // The top playback speed after a late segment; a burst would overload the pipeline.
  constexpr double kCatchUpSpeed = 1.25;
  // A packet this late during catch-up means we are at the live edge, so pacing restarts from now.
  constexpr std::chrono::milliseconds kJitter(500);
  const bool was_late = due_ > planned_ + kJitter;
  due_ += as_duration(delta / kCatchUpSpeed);
  planned_ = was_late && now > due_ + kJitter ? now : planned_ + as_duration(delta / kSpeed);
  due_ = std::max({planned_, due_, now});
  return due_;
}

}  // namespace framejet
