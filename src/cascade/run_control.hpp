#pragma once

#include <exception>
#include <mutex>
#include <stop_token>

namespace framejet {

/// How a run ends early. Stopping and failing both end the reading of sources, and no more: every
/// frame that is under way still passes each step, so no thread is left waiting for another.
class RunControl {
 public:
  void stop() { stop_.request_stop(); }
  bool is_stopping() const { return stop_.stop_requested(); }
  std::stop_token stop_token() const { return stop_.get_token(); }

  /// Calls `action`, and returns whether it succeeded. If it throws, the run fails.
  template <typename Action>
  bool attempt(Action action) noexcept {
    try {
      action();
      return true;
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = failure_ ? failure_ : std::current_exception();
      stop();
      return false;
    }
  }

  /// Throws the first failure, if there was one.
  void throw_if_failed() {
    const std::scoped_lock lock(mutex_);
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

 private:
  std::stop_source stop_;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace framejet
