#pragma once

#include <algorithm>
#include <chrono>
#include <deque>
#include <optional>
#include <vector>

namespace framejet {

/// Decides when waiting items become a batch: when it is full, when the oldest has waited long
/// enough, and when no more can come. It has no clock, lock or thread of its own.
template <typename Item>
class Batcher {
 public:
  using Time = std::chrono::steady_clock::time_point;

  Batcher(int max_batch, Time::duration max_wait) : max_batch_(max_batch), max_wait_(max_wait) {}

  /// A feeder is whoever can add an item without first getting a result.
  void add_feeder() { ++feeders_; }
  void remove_feeder() { --feeders_; }

  void add(Item item, Time now) { waiting_.push_back({std::move(item), now + max_wait_}); }

  /// When the next batch is due unless something changes. Nothing if no item waits.
  std::optional<Time> due() const {
    if (waiting_.empty()) {
      return std::nullopt;
    }
    return waiting_.size() >= max_batch_ || feeders_ == 0 ? Time::min() : waiting_.front().deadline;
  }

  /// The oldest items if a batch is due, and none if not.
  std::vector<Item> take(Time now) {
    std::vector<Item> batch;
    if (due().value_or(Time::max()) <= now) {
      batch.reserve(std::min(waiting_.size(), max_batch_));
      for (; !waiting_.empty() && batch.size() < max_batch_; waiting_.pop_front()) {
        batch.push_back(std::move(waiting_.front().item));
      }
    }
    return batch;
  }

 private:
  struct Waiting {
    Item item;
    Time deadline;
  };

  std::size_t max_batch_;
  Time::duration max_wait_;
  int feeders_ = 0;
  std::deque<Waiting> waiting_;
};

}  // namespace framejet
