#pragma once

// Link framejet_test_mosquitto.

#include <optional>
#include <string>
#include <vector>

#include "framejet/config.hpp"
#include "support/servers.hpp"

namespace framejet::test {

/// An MQTT broker on loopback, and a subscriber that misses nothing while the broker restarts. Only
/// one user may log in, and may not publish below "forbidden/".
class Mosquitto {
 public:
  static constexpr const char* kUser = "camera";
  static constexpr const char* kPassword = "s3cret/@:%";

  Mosquitto();

  /// With the user and password as keys.
  OutputConfig output() const;
  /// The same over TLS, with a client's certificate. The broker's own is for "localhost" alone.
  OutputConfig tls_output() const;

  void signal(int number) { broker_->signal(number); }
  void kill() { broker_.reset(); }
  void start();

  /// So far, each as "TOPIC PAYLOAD".
  Words messages() const;
  /// Waits until that many messages have arrived or a timeout passes, and returns them.
  Words messages(std::size_t count) const;

 private:
  void call(const Words& command) const;

  ScratchFolder folder_;
  int port_ = free_port();  ///< The next one has TLS.
  std::optional<Server> broker_;
  std::optional<Daemon> subscriber_;
};

}  // namespace framejet::test

#define REQUIRE_MOSQUITTO()           \
  do {                                \
    REQUIRE_PROGRAM("mosquitto");     \
    REQUIRE_PROGRAM("mosquitto_sub"); \
    REQUIRE_PROGRAM("openssl");       \
  } while (false)
