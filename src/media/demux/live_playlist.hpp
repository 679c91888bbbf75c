#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include "media/demux/demuxer.hpp"
#include "media/demux/timeline.hpp"

namespace framejet {

/// Makes a camera of live HLS or DASH, which gives seconds of video at once and then nothing, and
/// which offers a new connection what the last one has already had.
class LivePlaylist {
 public:
  using Time = std::chrono::steady_clock::time_point;

  /// Where a new connection is to start: at the newest segment, or after a short outage so far
  /// back that nothing is missed.
  int segments_back(Time now) const;
  /// For each connection. Throws a SourceError with the bare cause if the playlist was live and is
  /// now complete, since it would be played again from its start.
  void begin(const Demuxer& demuxer);
  /// Takes every packet in order. Gives the time to pass it on, or nothing if it has been already.
  std::optional<Time> schedule(const AVPacket& packet, Time now);
  /// True if this connection has repeated packets, so that its new ones follow without a gap.
  bool has_overlapped() const { return has_overlapped_; }

 private:
  std::deque<std::pair<std::int64_t, int>> passed_;  ///< The latest packets' timestamps and sizes.
  bool was_live_ = false;

  // Of the present connection.
  bool is_starting_ = true;
  bool has_overlapped_ = false;
  double tick_seconds_ = 0;
  double period_seconds_ = 0;

  Timeline timeline_{kDefaultPeriodSeconds, 0};
  Time planned_;  ///< When the last packet would have been due, had none been late.
  Time due_;
  double last_seconds_ = 0;
};

}  // namespace framejet
