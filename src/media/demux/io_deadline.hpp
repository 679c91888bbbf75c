#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <stop_token>
#include <string>

#include "media/ffmpeg.hpp"

namespace framejet {

class TlsCheck;

/// Aborts FFmpeg's blocking I/O when a stop is requested or the deadline passes.
struct IoDeadline {
  using Clock = std::chrono::steady_clock;

  void renew(double seconds);
  bool has_expired() const { return Clock::now() > expiry.load(); }
  bool should_abort() const { return stop.stop_requested() || has_expired(); }
  AVIOInterruptCB as_callback();

  std::stop_token stop;
  std::atomic<Clock::time_point> expiry = Clock::time_point::max();
};

std::chrono::steady_clock::duration as_duration(double seconds);
/// Returns early if a stop is requested.
void sleep_until(std::chrono::steady_clock::time_point time, const std::stop_token& stop);

struct OpenResult {
  int status = 0;
  /// Must outlive `input`, which polls it even while closing.
  std::shared_ptr<IoDeadline> deadline;
  std::shared_ptr<TlsCheck> tls;  ///< Null if the opening thread was abandoned.
  av::InputPtr input;
};

/// Opens a URL or device on a separate thread, and abandons that thread after the deadline, because
/// getaddrinfo cannot be interrupted. `format` may be null.
OpenResult open_with_deadline(const std::string& location, const AVInputFormat* format,
                              std::unique_ptr<av::Options> options,
                              const std::shared_ptr<IoDeadline>& deadline, const TlsCheck& tls);

}  // namespace framejet
