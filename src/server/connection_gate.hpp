#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <stop_token>

#include "server/listener.hpp"

namespace framejet {

/// The limit on a request's head: its request line and its headers.
inline constexpr std::size_t kMaxHeadBytes = 32 << 10;

/// Accepts clients for libmicrohttpd, and enforces the limits that the library lacks:
/// - a deadline for a whole request, where the library's timeout restarts with every byte;
/// - evicting the slowest client when the server is full, where the library refuses the newest;
/// - a 400 for a first request that is not HTTP, where the library may just hang up.
class ConnectionGate {
 public:
  ConnectionGate(Socket listening, std::size_t max_connections, std::chrono::milliseconds timeout);

  /// Runs until `stop`. Passes each socket to `serve` once its first request's head has arrived.
  void run(const std::stop_token& stop, const std::function<void(Socket)>& serve);

  // libmicrohttpd's threads call these for their sockets.
  void add(int socket);
  void restart_deadline(int socket);
  /// While a handler works, the client is neither timed out nor evicted.
  void suspend_deadline(int socket);
  /// Call it before the socket is closed.
  void remove(int socket);

 private:
  using Clock = std::chrono::steady_clock;

  struct Connection {
    Clock::time_point deadline;
    Socket owned;  ///< Empty once libmicrohttpd has the socket.
    bool is_draining = false;
  };

  void accept_client();
  Socket read_from(int socket);
  void drain(Socket socket);
  void watch(Socket socket, bool is_draining);
  Socket forget(int socket);
  void disconnect(int socket);
  void set_deadline(int socket, Clock::time_point deadline);
  Clock::duration disconnect_slow_clients();

  Socket listening_;
  FileDescriptor epoll_;
  std::size_t max_connections_;
  Clock::duration timeout_;
  std::mutex mutex_;
  std::map<int, Connection> connections_;
};

}  // namespace framejet
