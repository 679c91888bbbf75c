#pragma once

#include <algorithm>
#include <chrono>
#include <list>
#include <optional>
#include <vector>

namespace framejet {

/// Dynamic batching: a batch is due when it is full, when its oldest item reaches the deadline, or
/// when no producer is left. The caller supplies the time and the locking.
///
/// Sources are served round-robin, a frame at a time, so a busy source starves no other.
template <typename Item>
class Batcher {
 public:
  using Time = std::chrono::steady_clock::time_point;

  Batcher(int max_batch, Time::duration max_wait) : max_batch_(max_batch), max_wait_(max_wait) {}

  /// A producer is a thread that can add an item without first waiting for a result.
  void add_producer() { ++producers_; }
  void remove_producer() { --producers_; }

  /// Adds one frame's items, at least one. `source` is only a key.
  void add(const void* source, std::vector<Item> items, Time now) {
    auto queue = std::ranges::find(queues_, source, &SourceQueue::source);
    if (queue == queues_.end()) {
      queue = queues_.insert(queue, SourceQueue{source});
    }
    size_ += items.size();
    queue->groups.push_back({std::move(items), now + max_wait_});
  }

  bool is_full() const { return size_ >= max_batch_; }

  /// When the next batch is due if nothing changes. Empty if no item waits.
  std::optional<Time> due() const {
    if (size_ == 0) {
      return std::nullopt;
    }
    if (is_full() || producers_ == 0) {
      return Time::min();
    }
    Time first = Time::max();
    for (const SourceQueue& queue : queues_) {
      first = std::min(first, queue.groups.front().deadline);
    }
    return first;
  }

  std::vector<Item> take(Time now) {
    std::vector<Item> batch;
    if (due().value_or(Time::max()) <= now) {
      batch.reserve(std::min(size_, max_batch_));
      while (size_ > 0 && batch.size() < max_batch_) {
        batch.push_back(take_one());
      }
    }
    return batch;
  }

 private:
  struct Group {
    std::vector<Item> items;
    Time deadline;
    std::size_t taken = 0;
  };
  struct SourceQueue {
    const void* source;
    std::list<Group> groups;
  };

  Item take_one() {
    std::list<Group>& groups = queues_.front().groups;
    Item item = std::move(groups.front().items[groups.front().taken++]);
    --size_;
    if (groups.front().taken == groups.front().items.size()) {
      groups.pop_front();
      if (groups.empty()) {
        queues_.pop_front();
      } else {
        queues_.splice(queues_.end(), queues_, queues_.begin());
      }
    }
    return item;
  }

  std::size_t max_batch_;
  Time::duration max_wait_;
  int producers_ = 0;
  std::size_t size_ = 0;
  std::list<SourceQueue> queues_;  ///< Non-empty queues, in round-robin order.
};

}  // namespace framejet
