#pragma once

#include <list>

#include "server/http_connection.hpp"

namespace framejet {

/// Serves for as long as it lives. Its end waits for no client, only for handlers at work.
class HttpServer {
 public:
  /// Beyond these, a new client takes the place of the one that has kept us waiting longest.
  static constexpr std::size_t kMaxConnections = 128;

  HttpServer(Socket listening, HttpHandler handler,
             std::chrono::milliseconds patience = std::chrono::seconds(10));
  ~HttpServer();

 private:
  void accept_clients(const std::stop_token& stop);
  bool make_room();

  Socket listening_;
  HttpHandler handler_;
  std::chrono::milliseconds patience_;
  std::list<HttpConnection> connections_;
  std::jthread acceptor_;
};

}  // namespace framejet
