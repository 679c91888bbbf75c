#pragma once

#include <exception>
#include <mutex>
#include <stop_token>

namespace framejet {

/// A run's stop flag and first error. A stop or a failure only ends decoding: frames in flight
/// still finish, so no thread is left waiting for another.
class RunControl {
 public:
  void stop() { stop_.request_stop(); }
  bool is_stopping() const { return stop_.stop_requested(); }
  std::stop_token stop_token() const { return stop_.get_token(); }

  /// Calls `action`. If it throws, stores the error, stops the run and returns false.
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
