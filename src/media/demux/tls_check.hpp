#pragma once

#include <string>

#include "media/ffmpeg.hpp"
#include "media/reader.hpp"

namespace framejet {

/// Throws a SourceError with the bare cause if the URL's certificate is to be verified, and that
/// can never succeed.
void check_tls_is_possible(const std::string& url, const Access& access);

/// Sees to it that each TLS connection of an input is verified, or else is not made.
///
/// FFmpeg verifies nothing by default, and does not pass its option on to a playlist's segments. So
/// the option is added wherever the input asks us to open a URL. RTSP and DASH open theirs without
/// asking, and for them TLS is forbidden.
class TlsCheck {
 public:
  explicit TlsCheck(const Access& access)
      : verifies_(access.verifies_tls), ca_file_(access.ca_file) {}

  /// For an input that is yet to be opened, and that this object must outlive.
  void attach(AVFormatContext& input);

  /// Why a connection was refused, or empty. HLS would just skip such a segment.
  const std::string& refusal() const { return refusal_; }
  /// FFmpeg's words for the last URL that failed to open, or empty.
  const std::string& logged_error() const { return logged_; }
  /// Notes a refusal if that is what FFmpeg's words tell of.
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
