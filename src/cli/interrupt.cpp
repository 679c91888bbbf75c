#include "interrupt.hpp"

#include <semaphore.h>

#include <cerrno>
#include <chrono>
#include <csignal>

namespace framejet::cli {
namespace {

// A signal handler can reach only globals, and may do little more than post a semaphore.
sem_t wake_watcher;
std::atomic<int> pending_interrupt = 0;
std::atomic<bool> has_pending_hangup = false;
std::atomic<bool> is_watch_over = false;

void note_signal(int signal) {
  const int interrupted_errno = errno;
  if (signal == SIGHUP) {
    has_pending_hangup = true;
  } else {
    pending_interrupt = signal;
  }
  sem_post(&wake_watcher);
  errno = interrupted_errno;
}

/// Returns whether the signal was ignored until now.
bool handle_with(int signal, void (*handler)(int)) {
  struct sigaction action {};
  struct sigaction earlier {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, &earlier);
  return earlier.sa_handler == SIG_IGN;
}

void handle_interrupts_with(void (*handler)(int)) {
  handle_with(SIGINT, handler);
  handle_with(SIGTERM, handler);
}

void mask_hangups(int how) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(how, &signals, nullptr);
}

}  // namespace

void defer_hangups() { mask_hangups(SIG_BLOCK); }

InterruptWatch::InterruptWatch(std::function<void()> on_first, std::function<bool()> on_hangup)
    : on_first_(std::move(on_first)), on_hangup_(std::move(on_hangup)) {
  sem_init(&wake_watcher, 0, 0);
  is_watch_over = false;
  handle_interrupts_with(note_signal);
  ignores_hangups_ = handle_with(SIGHUP, note_signal);
  watcher_ = std::jthread([this] { watch(); });
}

InterruptWatch::~InterruptWatch() {
  handle_interrupts_with(SIG_DFL);
  handle_with(SIGHUP, SIG_IGN);
  is_watch_over = true;
  sem_post(&wake_watcher);
}

void InterruptWatch::watch() {
  mask_hangups(SIG_UNBLOCK);
  std::chrono::steady_clock::time_point echoes_end;
  while (!is_watch_over) {
    sem_wait(&wake_watcher);
    const int interrupt = pending_interrupt.exchange(0);
    const bool hangup_ends_it =
        has_pending_hangup.exchange(false) && !on_hangup_() && !ignores_hangups_;
    if (signal_ == 0 && (interrupt != 0 || hangup_ends_it)) {
      signal_ = interrupt != 0 ? interrupt : SIGHUP;
      // Ignore a quick repeat: `timeout` and some supervisors signal the process, then its group.
      echoes_end = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
      on_first_();
    } else if (interrupt != 0 && std::chrono::steady_clock::now() > echoes_end) {
      handle_interrupts_with(SIG_DFL);
      std::raise(interrupt);
    }
  }
}

}  // namespace framejet::cli
