#include "gil.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>

#include "log.hpp"

namespace framejet::python {
namespace {

/// Counts the threads that are inside the library, which the interpreter's exit does not wait for.
std::atomic<int> working_threads = 0;

/// Before Python 3.14, a thread that asks an ending interpreter for the GIL gets `pthread_exit`.
/// That unwinds its stack, and aborts at the first frame that may not throw.
[[gnu::noinline]] void take_gil_or_sleep(PyThreadState* state) {
  struct Sleeper {
    ~Sleeper() {
      while (is_unwinding) {
        pause();
      }
    }
    bool is_unwinding = true;
  } sleeper;
  PyEval_RestoreThread(state);
  sleeper.is_unwinding = false;
}

void exit_at_once_if_working(int status, void* /*unused*/) {
  if (working_threads > 0) {
    std::fflush(nullptr);
    _exit(status);
  }
}

}  // namespace

ReleasedGil::ReleasedGil() : state_(PyEval_SaveThread()) { ++working_threads; }

ReleasedGil::~ReleasedGil() {
  --working_threads;
  take_gil_or_sleep(state_);
}

void check_signals() {
  forward_log();
  if (PyErr_CheckSignals() != 0) {
    throw nb::python_error();
  }
}

void wait_until(const std::function<bool()>& try_once) {
  const auto try_without_gil = [&] {
    const ReleasedGil released;
    return try_once();
  };
  while (!try_without_gil()) {
    check_signals();
  }
  forward_log();
}

void run_interruptibly(std::function<void()> work) {
  follow_log_level();
  std::promise<void> promise;
  std::future<void> done = promise.get_future();
  ++working_threads;
  std::thread([work = std::move(work), promise = std::move(promise)]() mutable {
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    // If the caller has left after Ctrl-C, this destroys the work's result.
    work = nullptr;
    --working_threads;
    failure ? promise.set_exception(failure) : promise.set_value();
  }).detach();

  wait_until([&] { return done.wait_for(kSignalInterval) == std::future_status::ready; });
  done.get();
}

void guard_exit() {
  // Exit handlers run in reverse order, so registering this one last makes it run first.
  Py_AtExit([] { on_exit(exit_at_once_if_working, nullptr); });
}

}  // namespace framejet::python
