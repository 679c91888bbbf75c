#pragma once

#include <string>
#include <string_view>

#include "framejet/redact.hpp"

namespace framejet {

inline constexpr std::string_view kAfterScheme = "://";

/// True if it begins with a scheme and "://".
bool is_url(std::string_view text);

/// True for a URL, unless a file has that name.
bool is_remote(const std::string& location);

/// True for RTSP and the like, which carry nothing but live streams.
bool has_camera_scheme(std::string_view url);
/// Without the parameters.
std::string_view path_of(std::string_view url);

/// As FFmpeg takes it: with this login in place of its own, if there is one, and with the
/// characters escaped that would end a login early.
std::string with_login(std::string_view url, std::string_view user, std::string_view password);

enum class HostKind {
  kInvalid,
  kWord,     ///< A name without dots, which might as well be a user's.
  kDomain,   ///< A name with dots.
  kAddress,  ///< An IP address, or "localhost".
};

/// Of "host" or "host:port".
HostKind host_kind(std::string_view host_and_port);

/// Offsets at which a URL's host may begin. People paste passwords with a bare '/' or '@', so
/// "rtsp://a:12/x@b" has two readings: the host "a:12", or the password "12/x" and the host "b".
struct HostOffsets {
  std::size_t first = 0;
  std::size_t last = 0;    ///< Equal to `first` if there is only one reading.
  std::size_t chosen = 0;  ///< The one of the two that a connection is made to.
};

/// `url` must hold "://".
HostOffsets find_host(std::string_view url);

}  // namespace framejet
