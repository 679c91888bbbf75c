#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "media/ffmpeg.hpp"

namespace framejet {

/// What a camera's video is like for the length of one connection.
struct CameraStream {
  std::int64_t connection = 0;  ///< Counts from 1.
  av::ParametersPtr parameters;
  AVRational time_base{1, 1};
  bool has_timestamps = true;
};

/// A camera's packet; or, without one, the news that the camera is down.
struct ReceivedPacket {
  av::PacketPtr packet;
  std::shared_ptr<const CameraStream> stream;
  std::chrono::steady_clock::time_point arrival;
  std::int64_t dropped_before = 0;  ///< Packets, for which the decoder had no time.
  std::string failure;
};

/// What waits for a camera's decoder. A decoder needs every packet, so none is dropped until it has
/// fallen seconds behind, and then all go at once. It has no clock, lock or thread of its own.
class PacketQueue {
 public:
  /// If the oldest packet has waited for longer, the decoder goes on at the next keyframe.
  static constexpr std::chrono::seconds kMaxWait{2};
  /// For raw video, and for streams that have no keyframes.
  static constexpr std::int64_t kMaxBytes = 64 << 20;

  void add(ReceivedPacket received);
  std::optional<ReceivedPacket> take();
  bool is_empty() const { return waiting_.empty(); }
  /// Returns how many, with those that were dropped before them. Of the news, the first stays.
  std::int64_t drop_packets();

 private:
  bool must_flush_before(const ReceivedPacket& received) const;

  std::deque<ReceivedPacket> waiting_;
  std::int64_t bytes_ = 0;
};

}  // namespace framejet
