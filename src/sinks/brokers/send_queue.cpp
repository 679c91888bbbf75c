#include "sinks/brokers/send_queue.hpp"

#include "framejet/error.hpp"
#include "sinks/brokers/spool.hpp"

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
    // A message that is larger than the whole outbox still passes through an empty one.
    for (; size_ > capacity_ && count_in_memory_ > 1 && !queue->empty(); ++dropped) {
      count_in_memory(queue->extract(queue->begin()).mapped(), -1);
    }
  }
  return dropped;
}

void SendQueue::push_to_spool(const Message& message) {
  spool_->append({message.topic, message.key, message.payload});
}

const Message* SendQueue::lend() {
  // MQTT numbers its messages in 16 bits, and all that is under way may be sent twice.
  constexpr std::size_t kMaxLent = 1000;
  if (lent_.size() == kMaxLent || 4 * lent_size_ >= capacity_) {
    return nullptr;
  }
  read_from_spool();
  Queue* oldest = nullptr;
  for (Queue* queue : {&frames_, &events_, &of_files_, &from_spool_}) {
    if (!queue->empty() && (oldest == nullptr || queue->begin()->first < oldest->begin()->first)) {
      oldest = queue;
    }
  }
  if (oldest == nullptr) {
    return nullptr;
  }
  auto node = oldest->extract(oldest->begin());
  const std::uint64_t id = node.mapped().id = next_number_++;
  lent_size_ += node.mapped().size;
  return &lent_.emplace_hint(lent_.end(), id, Loan{node.key(), std::move(node.mapped())})
              ->second.message;
}

Message SendQueue::settle(std::uint64_t id) {
  Loan loan = std::move(lent_.at(id));
  lent_.erase(id);
  lent_size_ -= loan.message.size;
  if (loan.place.second == kInSpool) {
    spool_->confirm(loan.place.first);
    --count_read_from_spool_;
  } else {
    count_in_memory(loan.message, -1);
  }
  return std::move(loan.message);
}

void SendQueue::take_back() {
  for (auto& [id, loan] : std::exchange(lent_, {})) {
    Queue& queue = queue_of(loan.place, loan.message);
    queue.emplace(loan.place, std::move(loan.message));
  }
  lent_size_ = 0;
}

void SendQueue::save_events() {
  std::map<Place, const Message*> in_order;
  for (const Queue* queue : {&events_, &of_files_}) {
    for (const auto& [place, message] : *queue) {
      in_order.emplace(place, &message);
    }
  }
  for (const auto& [id, loan] : lent_) {
    in_order.emplace(loan.place, &loan.message);
  }
  try {
    for (const auto& [place, message] : in_order) {
      if (spool_ && message->is_event && place.second != kInSpool) {
        push_to_spool(*message);
        count_in_memory(*message, -1);
      }
    }
  } catch (const OutputError&) {
    return;  // The rest still count as in memory, and so as lost.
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
    return of_files_;
  }
  return message.is_event ? events_ : frames_;
}

void SendQueue::count_in_memory(const Message& message, int sign) {
  count_in_memory_ += sign;
  size_ += sign * message.size;
  size_of_files_ += message.is_live ? 0 : sign * message.size;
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
