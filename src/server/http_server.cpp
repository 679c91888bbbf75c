#include "server/http_server.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/log.hpp"

namespace framejet {

HttpServer::HttpServer(Socket listening, HttpHandler handler, std::chrono::milliseconds patience)
    : listening_(std::move(listening)),
      handler_(std::move(handler)),
      patience_(patience),
      acceptor_([this](const std::stop_token& stop) { accept_clients(stop); }) {}

HttpServer::~HttpServer() {
  acceptor_.request_stop();
  listening_.shut_down();
}

void HttpServer::accept_clients(const std::stop_token& stop) {
  constexpr int kTidyUpMs = 1000;
  while (!stop.stop_requested()) {
    pollfd wanted{listening_.get(), POLLIN};
    poll(&wanted, 1, connections_.empty() ? -1 : kTidyUpMs);
    connections_.remove_if([](const HttpConnection& connection) { return connection.is_over(); });

    Socket client(accept4(listening_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (client.get() < 0) {
      if (errno == EMFILE || errno == ENFILE) {  // The client stays queued, and poll would spin.
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
      }
    } else if (make_room()) {
      // A response's head and body are written apart, and the body must not wait for an ACK.
      const int on = 1;
      setsockopt(client.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      try {
        connections_.emplace_back(std::move(client), handler_, patience_);
      } catch (const std::exception& error) {
        log::warning("HTTP: a client was turned away: {}", error.what());
      }
    }
  }
  std::ranges::for_each(connections_, &HttpConnection::hang_up);  // All at once, before any join.
}

bool HttpServer::make_room() {
  if (connections_.size() < kMaxConnections) {
    return true;
  }
  const auto slowest = std::ranges::min_element(connections_, {}, &HttpConnection::waiting_since);
  if (slowest->waiting_since() == HttpConnection::Clock::time_point::max()) {
    return false;
  }
  connections_.erase(slowest);
  return true;
}

}  // namespace framejet
