#pragma once

#include <atomic>
#include <functional>
#include <thread>

namespace framejet::cli {

/// Blocks SIGHUP until an InterruptWatch exists. Call it before any thread starts.
void defer_hangups();

/// Handles signals on a thread. The first SIGINT or SIGTERM calls `on_first`, and a second ends the
/// process. SIGHUP calls `on_hangup`; if that returns false, SIGHUP calls `on_first` too, except
/// under `nohup`. Only one InterruptWatch may exist at a time.
class InterruptWatch {
 public:
  InterruptWatch(std::function<void()> on_first, std::function<bool()> on_hangup);
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  /// The signal that caused `on_first`, or 0.
  int signal() const { return signal_; }

 private:
  void watch();

  std::function<void()> on_first_;
  std::function<bool()> on_hangup_;
  bool ignores_hangups_ = false;
  std::atomic<int> signal_ = 0;
  std::jthread watcher_;
};

}  // namespace framejet::cli
