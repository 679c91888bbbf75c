#pragma once

#include <string>
#include <string_view>

namespace framejet {

/// Owns a socket, or nothing if its descriptor is negative.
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

/// A port that is ours. Clients queue up on it until a server takes it over.
struct Listener {
  Socket socket;
  std::string host;  ///< As it was given; an IPv6 address has its brackets.
  int port = 0;
};

/// `address` is "HOST:PORT", or a port of 127.0.0.1. Throws a ConfigError for a wrong one, and for
/// one beyond loopback unless `has_token`; and an OutputError if it cannot be had.
Listener listen_on(std::string_view address, bool has_token);

/// For an IPv4 or IPv6 address in digits.
bool is_loopback_address(const std::string& address);

}  // namespace framejet
