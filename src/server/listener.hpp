#pragma once

#include <string>
#include <string_view>

#include "base/io/file_descriptor.hpp"

namespace framejet {

using Socket = FileDescriptor;

/// A bound, listening socket. Clients queue on it until an HttpServer takes it over.
struct Listener {
  Socket socket;
  std::string host;  ///< As the user wrote it; an IPv6 address keeps its brackets.
  int port = 0;
};

/// `address` is "HOST:PORT", or just a port on 127.0.0.1. Throws a ConfigError if it is invalid, or
/// beyond loopback without a token. Throws an OutputError if the port cannot be bound.
Listener listen_on(std::string_view address, bool has_token);

/// Accepts only numeric IPv4 and IPv6 addresses, not host names.
bool is_loopback_address(const std::string& address);

}  // namespace framejet
