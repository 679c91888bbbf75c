#include "media/camera/packet_queue.hpp"

#include <algorithm>

namespace framejet {
namespace {

bool has_packet(const ReceivedPacket& received) { return received.packet != nullptr; }

}  // namespace

bool PacketQueue::must_flush_before(const ReceivedPacket& received) const {
  const auto oldest = std::ranges::find_if(waiting_, has_packet);
  const bool is_key = av::is_key(*received.packet);
  return oldest != waiting_.end() &&
         (bytes_ > kMaxBytes || (is_key && received.arrival - oldest->arrival > kMaxWait));
}

void PacketQueue::add(ReceivedPacket received) {
  if (has_packet(received)) {
    received.dropped_before = must_flush_before(received) ? drop_packets() : 0;
    bytes_ += received.packet->size;
  } else if (!waiting_.empty() && !has_packet(waiting_.back())) {
    return;
  }
  waiting_.push_back(std::move(received));
}

std::optional<ReceivedPacket> PacketQueue::take() {
  if (waiting_.empty()) {
    return std::nullopt;
  }
  ReceivedPacket oldest = std::move(waiting_.front());
  waiting_.pop_front();
  bytes_ -= has_packet(oldest) ? oldest.packet->size : 0;
  return oldest;
}

std::int64_t PacketQueue::drop_packets() {
  std::int64_t dropped = 0;
  for (const ReceivedPacket& received : waiting_) {
    dropped += has_packet(received) ? 1 + received.dropped_before : 0;
  }
  std::erase_if(waiting_, has_packet);
  waiting_.resize(std::min<std::size_t>(waiting_.size(), 1));
  bytes_ = 0;
  return dropped;
}

}  // namespace framejet
