#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "bindings.hpp"

namespace framejet::python {

/// The interval at which a blocking call checks for Ctrl-C.
inline constexpr std::chrono::milliseconds kSignalInterval{50};

/// Releases the GIL for its scope. If a daemon thread leaves the scope after the interpreter has
/// ended, nanobind's guard aborts the process; this guard puts the thread to sleep instead.
class ReleasedGil {
 public:
  ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* state_;
};

/// Runs Python's signal handlers and throws what they raise. It also forwards queued log lines. The
/// caller must hold the GIL.
void check_signals();

/// Calls `try_once` without the GIL until it returns true, and checks for signals in between.
/// Each try should wait for about kSignalInterval.
void wait_until(const std::function<bool()>& try_once);

/// Calls `work` on a thread of its own, and waits without the GIL. After Ctrl-C it throws at once
/// and leaves that thread to finish: so `work` must own all that it uses, and no Python object.
void run_interruptibly(std::function<void()> work);

/// Like `run_interruptibly`, for work that returns a value.
template <typename Work>
auto make_interruptibly(Work work) {
  const auto made = std::make_shared<std::optional<decltype(work())>>();
  run_interruptibly([made, work = std::move(work)] { made->emplace(work()); });
  return std::move(**made);
}

/// Keeps the process's exit from destroying static objects under threads that still work.
void guard_exit();

}  // namespace framejet::python
