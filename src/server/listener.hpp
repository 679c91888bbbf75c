#pragma once

#include <string>
#include <string_view>

namespace framejet {

/// Owns a file descriptor, or nothing if it is negative.
class Socket {
 public:
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept;
  Socket& operator=(Socket&& other) noexcept;
  ~Socket();

  int get() const { return descriptor_; }
  /// Ends every wait on it, now and later. Any thread may call it.
  void shut_down() const;

 private:
  int descriptor_;
};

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
