#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "framejet/engine.hpp"

namespace framejet {

/// Dynamic batching of concurrent calls. The queue has no thread: one of a batch's callers runs the
/// batch while the others sleep.
///
/// A batch starts once the previous one has ended, and either it is full, or its first call has
/// timed out, or all expected callers wait. The queue expects the most callers seen at once since
/// the last timeout, so a lone caller never waits, and a steady group waits only for itself.
template <typename Work>
class CallQueue {
 public:
  using RunBatch = std::function<void(std::span<Work* const>)>;

  /// If `run_batch` is asynchronous, `is_device_busy` says whether its last batch still runs.
  CallQueue(int capacity, const Batching& batching, RunBatch run_batch,
            std::function<bool()> is_device_busy = {})
      : capacity_(capacity),
        batching_(batching),
        run_batch_(std::move(run_batch)),
        is_device_busy_(std::move(is_device_busy)) {}

  /// Returns once a batch has run `work`. `items` must not exceed the capacity. Rethrows what
  /// `run_batch` throws for this work alone, or what `interrupt` throws.
  void run(Work& work, int items, const Interrupt& interrupt) {
    Call call{&work, items, Clock::now() + batching_.max_wait};
    std::unique_lock lock(mutex_);
    arrive(call);
    Time next_poll = Clock::now() + kPollInterval;
    while (!call.is_done) {
      const Time now = Clock::now();
      const bool is_next = !is_running_ && waiting_.front() == &call;
      if (is_next && (is_complete() || now >= call.deadline)) {
        lead(lock);
      } else if (now >= next_poll) {
        poll(interrupt, call, lock);
        next_poll = now + kPollInterval;
      } else {
        changed_.wait_until(lock, is_next ? std::min(call.deadline, next_poll) : next_poll);
      }
    }
    if (call.failure) {
      std::rethrow_exception(call.failure);
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Time = Clock::time_point;

  static constexpr std::chrono::milliseconds kPollInterval{20};

  struct Call {
    Work* work;
    int items;
    Time deadline;
    std::thread::id thread = std::this_thread::get_id();
    bool is_done = false;
    std::exception_ptr failure;
  };

  void arrive(Call& call) {
    std::erase(last_callers_, call.thread);
    if (!is_running_ && !last_callers_.empty() && !(is_device_busy_ && is_device_busy_())) {
      last_callers_.clear();
    }
    waiting_.push_back(&call);
    expected_ = std::max(expected_, std::ssize(waiting_) + std::ssize(last_callers_));
    if (!is_running_ && is_complete()) {
      changed_.notify_all();
    }
  }

  bool is_complete() const {
    int items = 0;
    for (const Call* call : waiting_) {
      items += call->items;
    }
    return items >= capacity_ ||
           std::ssize(waiting_) >= std::max<std::ptrdiff_t>(expected_, batching_.callers);
  }

  void lead(std::unique_lock<std::mutex>& lock) {
    if (!is_complete()) {
      expected_ = std::ssize(waiting_);
    }
    auto end = waiting_.begin();
    for (int room = capacity_; end != waiting_.end() && (*end)->items <= room; ++end) {
      room -= (*end)->items;
    }
    const std::vector<Call*> batch(waiting_.begin(), end);
    last_callers_.resize(batch.size());
    std::ranges::transform(batch, last_callers_.begin(), &Call::thread);
    waiting_.erase(waiting_.begin(), end);

    is_running_ = true;
    lock.unlock();
    attempt(batch);
    lock.lock();
    is_running_ = false;
    for (Call* call : batch) {
      call->is_done = true;
    }
    changed_.notify_all();
  }

  /// If a batch fails, its calls run again one by one, so that a bad input fails only its own call.
  void attempt(std::span<Call* const> batch) {
    try {
      std::vector<Work*> works(batch.size());
      std::ranges::transform(batch, works.begin(), &Call::work);
      run_batch_(works);
      return;
    } catch (...) {
      if (batch.size() == 1) {
        batch[0]->failure = std::current_exception();
        return;
      }
    }
    for (Call* const& call : batch) {
      attempt({&call, 1});
    }
  }

  void poll(const Interrupt& interrupt, Call& call, std::unique_lock<std::mutex>& lock) {
    if (!interrupt) {
      return;
    }
    lock.unlock();
    try {
      interrupt();
    } catch (...) {
      lock.lock();
      if (std::erase(waiting_, &call) == 0) {  // Already in a batch, which still uses `work`.
        changed_.wait(lock, [&] { return call.is_done; });
      }
      changed_.notify_all();
      throw;
    }
    lock.lock();
  }

  int capacity_;
  Batching batching_;
  RunBatch run_batch_;
  std::function<bool()> is_device_busy_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Call*> waiting_;
  bool is_running_ = false;
  /// The last batch's callers who have not called again, while that batch may still be running.
  std::vector<std::thread::id> last_callers_;
  std::ptrdiff_t expected_ = 1;
};

}  // namespace framejet
