#include "sinks/publishing/send_queue.hpp"

#include "framejet/error.hpp"
#include "sinks/publishing/spool.hpp"

namespace framejet {

SendQueue::SendQueue(std::int64_t capacity, std::unique_ptr<Spool> spool)
    : capacity_(capacity), spool_(std::move(spool)) {}

SendQueue::~SendQueue() = default;

int SendQueue::push(Message message) {
  const Place place{spool_ ? spool_->end() : 0, next_number_++};
  count_in_memory(message, 1);
  Queue& own = queue_of(place, message);
  own.emplace_hint(own.end(), place, std::move(message));

  int dropped = 0;
  for (Queue* queue : {&frames_, &events_}) {
    // A message larger than the capacity is kept if it is the only one.
    for (; size_ > capacity_ && count_in_memory_ > 1 && !queue->empty(); ++dropped) {
      count_in_memory(queue->extract(queue->begin()).mapped(), -1);
    }
  }
  return dropped;
}

void SendQueue::push_to_spool(const Message& message) {
  spool_->append({message.topic, message.key, message.payload});
}

const Message* SendQueue::start_sending() {
  // Well within MQTT's 16-bit packet ids, even if every message in flight is sent twice.
  constexpr std::size_t kMaxInFlight = 1000;
  if (in_flight_.size() == kMaxInFlight || 4 * in_flight_size_ >= capacity_) {
    return nullptr;
  }
  read_from_spool();
  Queue* oldest = nullptr;
  for (Queue* queue : {&frames_, &events_, &from_files_, &from_spool_}) {
    if (!queue->empty() && (oldest == nullptr || queue->begin()->first < oldest->begin()->first)) {
      oldest = queue;
    }
  }
  if (oldest == nullptr) {
    return nullptr;
  }
  auto node = oldest->extract(oldest->begin());
  const std::uint64_t id = node.mapped().id = next_number_++;
  in_flight_size_ += node.mapped().size;
  return &in_flight_
              .emplace_hint(in_flight_.end(), id, InFlight{node.key(), std::move(node.mapped())})
              ->second.message;
}

Message SendQueue::acknowledge(std::uint64_t id) {
  InFlight sent = std::move(in_flight_.at(id));
  in_flight_.erase(id);
  in_flight_size_ -= sent.message.size;
  if (sent.place.second == kInSpool) {
    spool_->confirm(sent.place.first);
    --count_read_from_spool_;
  } else {
    count_in_memory(sent.message, -1);
  }
  return std::move(sent.message);
}

void SendQueue::requeue_in_flight() {
  for (auto& [id, sent] : std::exchange(in_flight_, {})) {
    Queue& queue = queue_of(sent.place, sent.message);
    queue.emplace(sent.place, std::move(sent.message));
  }
  in_flight_size_ = 0;
}

void SendQueue::save_events() {
  std::map<Place, const Message*> in_order;
  for (const Queue* queue : {&events_, &from_files_}) {
    for (const auto& [place, message] : *queue) {
      in_order.emplace(place, &message);
    }
  }
  for (const auto& [id, sent] : in_flight_) {
    in_order.emplace(sent.place, &sent.message);
  }
  try {
    for (const auto& [place, message] : in_order) {
      if (spool_ && message->is_event && place.second != kInSpool) {
        push_to_spool(*message);
        count_in_memory(*message, -1);
      }
    }
  } catch (const OutputError&) {
    return;  // The events left in memory are counted as lost.
  }
}

void SendQueue::close_spool() {
  count_read_from_spool_ = count_in_spool();
  spool_.reset();
}

std::int64_t SendQueue::count_in_spool() const {
  return count_read_from_spool_ + (spool_ ? spool_->unread() : 0);
}

SendQueue::Queue& SendQueue::queue_of(const Place& place, const Message& message) {
  if (place.second == kInSpool) {
    return from_spool_;
  }
  if (!message.is_live) {
    return from_files_;
  }
  return message.is_event ? events_ : frames_;
}

void SendQueue::count_in_memory(const Message& message, int sign) {
  count_in_memory_ += sign;
  size_ += sign * message.size;
  size_from_files_ += message.is_live ? 0 : sign * message.size;
}

void SendQueue::read_from_spool() {
  if (!spool_ || !from_spool_.empty()) {
    return;
  }
  if (std::optional<Spool::Entry> entry = spool_->read_next()) {
    SpoolRecord& record = entry->record;
    const std::int64_t size = std::ssize(record.payload);
    from_spool_.emplace(Place{entry->position, kInSpool},
                        Message{.is_live = true,
                                .is_event = true,
                                .topic = std::move(record.topic),
                                .key = std::move(record.key),
                                .payload = std::move(record.payload),
                                .size = size});
    ++count_read_from_spool_;
  }
}

}  // namespace framejet
