#pragma once

#include <string>

#include "media/ffmpeg.hpp"
#include "media/reader.hpp"

namespace framejet {

/// Throws SourceError if the URL's certificate must be verified but FFmpeg cannot verify it.
void check_tls_is_possible(const std::string& url, const Access& access);

/// Ensures that every TLS connection of an input is either verified or refused.
///
/// FFmpeg verifies nothing by default, and does not pass `tls_verify` on to a playlist's segments,
/// so the option is added in the `io_open` callback. RTSP and DASH bypass that callback, so TLS is
/// blacklisted for them.
class TlsCheck {
 public:
  explicit TlsCheck(const Access& access)
      : verifies_(access.verifies_tls), ca_file_(access.ca_file) {}

  /// Call before opening `input`, which this object must outlive.
  void attach(AVFormatContext& input);

  /// Why a connection was refused, or empty. Callers must check, as HLS silently skips segments.
  const std::string& refusal() const { return refusal_; }
  /// FFmpeg's message for the last URL that failed to open, or empty.
  const std::string& logged_error() const { return logged_; }
  /// Stores FFmpeg's message, and sets `refusal` if it is about TLS.
  void note(const std::string& logged);

 private:
  static int open(AVFormatContext* input, AVIOContext** io, const char* url, int flags,
                  AVDictionary** options) noexcept;

  bool verifies_;
  std::string ca_file_;
  decltype(AVFormatContext::io_open) default_open_ = nullptr;
  std::string logged_;
  std::string refusal_;
};

}  // namespace framejet
