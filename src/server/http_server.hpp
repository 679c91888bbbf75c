#pragma once

#include <memory>
#include <thread>

#include "server/connection_gate.hpp"
#include "server/http.hpp"

struct MHD_Daemon;

namespace framejet {

/// Serves HTTP with libmicrohttpd, on a thread for each connection. The destructor waits for
/// running handlers, but never for a client.
class HttpServer {
 public:
  static constexpr std::size_t kMaxConnections = 128;
  static constexpr std::size_t kMaxBodyBytes = 64 << 10;

  /// A client gets `timeout` for a request's head, again for its body, and again for the response.
  HttpServer(Socket listening, HttpHandler handler,
             std::chrono::milliseconds timeout = std::chrono::seconds(10));
  ~HttpServer() { stop_.request_stop(); }

 private:
  struct Callbacks;

  HttpHandler handler_;
  std::stop_source stop_;
  ConnectionGate gate_;
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_;
  std::jthread gate_thread_;
};

}  // namespace framejet
