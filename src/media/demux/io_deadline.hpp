#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <stop_token>
#include <string>

#include "media/ffmpeg.hpp"

namespace framejet {

class TlsCheck;

/// When FFmpeg is to give up a wait: at a stop, or once the time is up.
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
/// A stop ends it early.
void sleep_until(std::chrono::steady_clock::time_point time, const std::stop_token& stop);

struct OpenResult {
  int status = 0;
  std::shared_ptr<IoDeadline> deadline;  ///< The input consults it even as it closes.
  std::shared_ptr<TlsCheck> tls;         ///< Null if the opening was left behind.
  av::InputPtr input;
};

/// Nothing interrupts the system's resolver, so a URL is opened on a thread that is left behind
/// when the patience is over. `format` may be null.
OpenResult open_with_deadline(const std::string& location, const AVInputFormat* format,
                              std::unique_ptr<av::Options> options,
                              const std::shared_ptr<IoDeadline>& deadline, const TlsCheck& tls);

}  // namespace framejet
