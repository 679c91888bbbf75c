#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include "media/demux/demuxer.hpp"
#include "media/demux/timeline.hpp"

namespace framejet {

/// Paces live HLS or DASH like a camera. A playlist delivers seconds of video in bursts, and after
/// a reconnection it repeats packets, which are dropped here.
class LivePlaylist {
 public:
  /// How many segments before the live edge to start: 1, or 3 to cover a short outage.
  int segments_back(Instant now) const;
  /// Call for each connection. Throws SourceError if a live playlist has ended, since it would
  /// otherwise replay from its start.
  void begin(const Demuxer& demuxer);
  /// Call for every packet, in order. Returns when to pass it on, or nothing for a duplicate.
  std::optional<Instant> schedule(const AVPacket& packet, Instant now);
  /// True if this connection began with duplicates, so that no packet was missed.
  bool has_overlapped() const { return has_overlapped_; }

 private:
  std::deque<std::pair<std::int64_t, int>> passed_;  ///< The PTS and size of recent packets.
  bool was_live_ = false;

  // The state of the current connection.
  bool is_starting_ = true;
  bool has_overlapped_ = false;
  double tick_seconds_ = 0;
  double period_seconds_ = 0;

  Timeline timeline_{kDefaultPeriodSeconds, 0};
  Instant planned_;  ///< When the last packet would have been due, had none been late.
  Instant due_;
  double last_seconds_ = 0;
};

}  // namespace framejet
