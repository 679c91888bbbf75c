#pragma once

#include <atomic>
#include <memory>
#include <stop_token>
#include <string>

#include "base/timing/sleep.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

class TlsCheck;

/// Aborts FFmpeg's blocking I/O when a stop is requested or the deadline passes.
struct IoDeadline {
  void renew(double seconds) { expiry = Instant::clock::now() + as_duration(seconds); }
  bool has_expired() const { return Instant::clock::now() > expiry.load(); }
  bool should_abort() const { return stop.stop_requested() || has_expired(); }
  AVIOInterruptCB as_callback();

  std::stop_token stop;
  std::atomic<Instant> expiry = Instant::max();
};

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
                              av::Options options, const std::shared_ptr<IoDeadline>& deadline,
                              const TlsCheck& tls);

}  // namespace framejet
