#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "base/timing/sleep.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// The parameters of a camera's video stream during one connection.
struct CameraStream {
  std::int64_t connection = 0;  ///< Counts from 1.
  av::ParametersPtr parameters;
  AVRational time_base{1, 1};
  bool has_timestamps = true;
};

/// A packet from a camera or, if `packet` is null, a notice that the connection failed.
struct ReceivedPacket {
  av::PacketPtr packet;
  std::shared_ptr<const CameraStream> stream;
  Instant arrival;
  std::int64_t dropped_before = 0;  ///< Packets dropped before this one because the decoder lagged.
  std::string failure;
};

/// The queue between a camera's receiver and its decoder. Dropping single packets would corrupt the
/// video, so all are dropped together once the decoder is seconds behind. Not thread-safe.
class PacketQueue {
 public:
  /// If the oldest packet is older than this when a keyframe arrives, the queue is flushed.
  static constexpr std::chrono::seconds kMaxWait{2};
  /// Bounds the queue for raw video and for streams without keyframes.
  static constexpr std::int64_t kMaxBytes = 64 << 20;

  void add(ReceivedPacket received) {
    if (has_packet(received)) {
      received.dropped_before = must_flush_before(received) ? drop_packets() : 0;
      bytes_ += received.packet->size;
    } else if (!waiting_.empty() && !has_packet(waiting_.back())) {
      return;
    }
    waiting_.push_back(std::move(received));
  }

  std::optional<ReceivedPacket> take() {
    if (waiting_.empty()) {
      return std::nullopt;
    }
    ReceivedPacket oldest = std::move(waiting_.front());
    waiting_.pop_front();
    bytes_ -= has_packet(oldest) ? oldest.packet->size : 0;
    return oldest;
  }

  bool is_empty() const { return waiting_.empty(); }

  /// Keeps only the first failure notice. Returns the packets dropped, with their `dropped_before`.
  std::int64_t drop_packets() {
    std::int64_t dropped = 0;
    for (const ReceivedPacket& received : waiting_) {
      dropped += has_packet(received) ? 1 + received.dropped_before : 0;
    }
    std::erase_if(waiting_, has_packet);
    waiting_.resize(std::min<std::size_t>(waiting_.size(), 1));
    bytes_ = 0;
    return dropped;
  }

 private:
  static bool has_packet(const ReceivedPacket& received) { return received.packet != nullptr; }

  bool must_flush_before(const ReceivedPacket& received) const {
    const auto oldest = std::ranges::find_if(waiting_, has_packet);
    const bool is_key = av::is_key(*received.packet);
    return oldest != waiting_.end() &&
           (bytes_ > kMaxBytes || (is_key && received.arrival - oldest->arrival > kMaxWait));
  }

  std::deque<ReceivedPacket> waiting_;
  std::int64_t bytes_ = 0;
};

}  // namespace framejet
