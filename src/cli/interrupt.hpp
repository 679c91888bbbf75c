#pragma once

#include <atomic>
#include <functional>
#include <thread>

namespace framejet::cli {

/// Keeps a SIGHUP waiting until there is an InterruptWatch. Call it before any thread is made.
void defer_hangups();

/// While it lives, the first SIGINT or SIGTERM calls `on_first` on a thread of its own, and a
/// second ends the process. SIGHUP calls `on_hangup`. If that returns false, the signal counts as a
/// first one too, except under `nohup`. Only one may live at a time.
class InterruptWatch {
 public:
  InterruptWatch(std::function<void()> on_first, std::function<bool()> on_hangup);
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  /// The first signal that came, or 0.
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
