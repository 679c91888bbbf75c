#include "media/demux/tls_check.hpp"

#include <unistd.h>

#include <cerrno>
#include <string_view>

#include "base/url.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

constexpr std::string_view kUnverifiedAdvice =
    "to connect without the check, give the source `tls: {verify: false}`";

bool is_built_with(std::string_view option) {
  return std::string_view(avformat_configuration()).find(option) != std::string_view::npos;
}

/// Returns why FFmpeg (up to version 7) cannot verify the certificate for this URL, or "".
std::string_view tls_obstacle(const std::string& url) {
  // With OpenSSL, FFmpeg accepts a certificate for any host; with Mbed TLS, for any IP address.
  if (!is_built_with("--enable-gnutls")) {
    return "this FFmpeg was built without GnuTLS, and cannot check whose a certificate is";
  }
  const std::string scheme = url_scheme(url);
  if (scheme == "rtmps" && is_url(url) && !is_built_with("--enable-librtmp")) {
    // With a login, FFmpeg connects a second time and drops the TLS options.
    return parse_url(url).login.empty()
               ? ""
               : "FFmpeg cannot check the certificate of RTMPS with a login";
  }
  if (scheme == "rtsps") {
    return "FFmpeg cannot check the certificate of an rtsps camera";
  }
  // HLS opens an encrypted segment as "crypto+https".
  const bool passes_options = scheme == "http" || scheme == "https" || scheme == "tls" ||
                              scheme == "crypto+http" || scheme == "crypto+https";
  return passes_options ? "" : "FFmpeg cannot check a certificate for this protocol";
}

}  // namespace

void check_tls_is_possible(const std::string& url, const Access& access) {
  if (!access.verifies_tls) {
    return;
  }
  if (!access.ca_file.empty() && ::access(access.ca_file.c_str(), R_OK) != 0) {
    throw SourceError("its `tls.ca`, {}, cannot be read: {}", access.ca_file,
                      av::describe(AVERROR(errno)));
  }
  const std::string scheme = url_scheme(url);
  const bool uses_tls = scheme == "https" || scheme == "rtsps" || scheme == "rtmps" ||
                        scheme == "rtmpts" || scheme == "tls";
  if (const std::string_view obstacle = tls_obstacle(url); uses_tls && !obstacle.empty()) {
    throw SourceError("{}; {}", obstacle, kUnverifiedAdvice);
  }
}

void TlsCheck::attach(AVFormatContext& input) {
  if (verifies_) {
    input.protocol_blacklist = av::allocated(av_strdup("tls"));
    input.opaque = this;
    default_open_ = std::exchange(input.io_open, open);
  }
}

void TlsCheck::note(const std::string& logged) {
  const auto says = [&](std::string_view words) { return logged.find(words) != logged.npos; };
  logged_ = logged.empty() ? logged_ : logged;
  if (says("'tls' on blacklist")) {
    refusal_ = fmt::format("it leads to a TLS connection whose certificate FFmpeg cannot check; {}",
                           kUnverifiedAdvice);
  } else if (says("does not match hostname")) {
    refusal_ = fmt::format("its certificate is for another host; {}", kUnverifiedAdvice);
  } else if (says("certificate") && says("verif")) {
    refusal_ = fmt::format(
        "its certificate has expired, or its authority is not trusted (`tls: {{ca: FILE}}` names "
        "one); {}",
        kUnverifiedAdvice);
  }
}

int TlsCheck::open(AVFormatContext* input, AVIOContext** io, const char* url, int flags,
                   AVDictionary** options) noexcept {
  TlsCheck& check = *static_cast<TlsCheck*>(input->opaque);
  try {
    av::Options none;
    options = options != nullptr ? options : none.address();
    const char* ca_file = check.ca_file_.empty() ? nullptr : check.ca_file_.c_str();
    const bool verifies = tls_obstacle(url).empty() &&
                          av_dict_set(options, "tls_verify", "1", 0) >= 0 &&
                          av_dict_set(options, "ca_file", ca_file, 0) >= 0;
    av::take_logged_error();
    char* const blacklist = input->protocol_blacklist;
    input->protocol_blacklist = verifies ? nullptr : blacklist;
    const int status = check.default_open_(input, io, url, flags, options);
    input->protocol_blacklist = blacklist;
    if (status < 0) {
      check.note(av::take_logged_error());
    }
    return status;
  } catch (const std::exception&) {
    return AVERROR(ENOMEM);
  }
}

}  // namespace framejet
