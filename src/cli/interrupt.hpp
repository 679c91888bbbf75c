#pragma once

#include <atomic>
#include <functional>
#include <thread>

namespace framejet::cli {

/// While it lives, the first SIGINT or SIGTERM calls `on_first` on a thread of its own, and a
/// second ends the process. Only one may live at a time.
class InterruptWatch {
 public:
  explicit InterruptWatch(std::function<void()> on_first);
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  /// The first signal that came, or 0.
  int signal() const { return signal_; }

 private:
  void watch(const std::function<void()>& on_first);

  std::atomic<int> signal_ = 0;
  std::jthread watcher_;
};

}  // namespace framejet::cli
