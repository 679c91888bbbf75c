#include "interrupt.hpp"

#include <semaphore.h>

#include <cerrno>
#include <chrono>
#include <csignal>

namespace framejet::cli {
namespace {

// A signal handler can reach only globals, and may do little more than post a semaphore.
sem_t wake_watcher;
std::atomic<int> latest_signal = 0;

void note_signal(int signal) {
  const int interrupted_errno = errno;
  latest_signal = signal;
  sem_post(&wake_watcher);
  errno = interrupted_errno;
}

void handle_interrupts_with(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

/// The signal, or 0 if the watch is over.
int wait_for_signal() {
  while (sem_wait(&wake_watcher) != 0) {
  }
  return latest_signal;
}

}  // namespace

InterruptWatch::InterruptWatch(std::function<void()> on_first) {
  sem_init(&wake_watcher, 0, 0);
  handle_interrupts_with(note_signal);
  watcher_ = std::jthread([this, on_first = std::move(on_first)] { watch(on_first); });
}

InterruptWatch::~InterruptWatch() {
  handle_interrupts_with(SIG_DFL);
  note_signal(0);
}

void InterruptWatch::watch(const std::function<void()>& on_first) {
  signal_ = wait_for_signal();
  if (signal_ == 0) {
    return;
  }
  // `timeout` and some supervisors signal the process and then its group: that is one request.
  const auto echoes_end = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  on_first();
  while (const int again = wait_for_signal()) {
    if (std::chrono::steady_clock::now() > echoes_end) {
      handle_interrupts_with(SIG_DFL);
      std::raise(again);
    }
  }
}

}  // namespace framejet::cli
