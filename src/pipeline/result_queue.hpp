#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "framejet/results.hpp"

namespace framejet {

/// Hands results from the sources' threads to the caller's, and holds the sources back if the
/// caller is slow.
class ResultQueue {
 public:
  void push(FrameResult result) {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [&] { return closed_ || results_.size() < kCapacity; });
    if (!closed_) {
      results_.push_back(std::move(result));
      has_result_.notify_one();
    }
  }

  /// Nothing once it is closed and empty.
  std::optional<FrameResult> pop() {
    std::unique_lock lock(mutex_);
    has_result_.wait(lock, [&] { return closed_ || !results_.empty(); });
    if (results_.empty()) {
      return std::nullopt;
    }
    FrameResult result = std::move(results_.front());
    results_.pop_front();
    has_room_.notify_one();
    return result;
  }

  /// From now on, what is pushed is dropped.
  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    has_room_.notify_all();
    has_result_.notify_all();
  }

 private:
  static constexpr std::size_t kCapacity = 64;

  std::mutex mutex_;
  std::condition_variable has_room_;
  std::condition_variable has_result_;
  std::deque<FrameResult> results_;
  bool closed_ = false;
};

}  // namespace framejet
