#include "server/connection_gate.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <optional>
#include <system_error>
#include <thread>

#include "framejet/error.hpp"

namespace framejet {
namespace {

/// The HTTP status to refuse a request with, "" to accept it, or nullopt if more bytes are needed.
std::optional<std::string_view> screen_head(std::string_view head) {
  const std::size_t line_end = head.find('\n');
  const std::string_view line = head.substr(0, line_end);
  if (line_end != head.npos && !line.ends_with(" HTTP/1.1\r") && !line.ends_with(" HTTP/1.0\r")) {
    return "400 Bad Request";
  }
  if (head.find("\n\r\n") != head.npos) {
    return "";
  }
  if (head.size() < kMaxHeadBytes) {
    return std::nullopt;
  }
  return line_end == head.npos ? "414 URI Too Long" : "400 Bad Request";
}

bool add_to_epoll(const FileDescriptor& epoll, const Socket& socket, std::uint32_t events) {
  epoll_event event{events, {.fd = socket.get()}};
  return epoll_ctl(epoll.get(), EPOLL_CTL_ADD, socket.get(), &event) == 0;
}

}  // namespace

ConnectionGate::ConnectionGate(Socket listening, std::size_t max_connections,
                               std::chrono::milliseconds timeout)
    : listening_(std::move(listening)),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      max_connections_(max_connections),
      timeout_(timeout) {
  if (epoll_.get() < 0 || !add_to_epoll(epoll_, listening_, EPOLLIN)) {
    throw OutputError("cannot start the HTTP server: {}", std::generic_category().message(errno));
  }
}

void ConnectionGate::run(const std::stop_token& stop, const std::function<void(Socket)>& serve) {
  const std::stop_callback wake_up(stop, [this] { shutdown(listening_.get(), SHUT_RDWR); });
  while (!stop.stop_requested()) {
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(disconnect_slow_clients());
    // One event at a time, since handling it may close the socket of another.
    epoll_event event{};
    if (epoll_wait(epoll_.get(), &event, 1, static_cast<int>(wait.count())) < 1) {
      continue;
    }
    if (event.data.fd == listening_.get()) {
      accept_client();
    } else if (Socket ready = read_from(event.data.fd); ready.get() >= 0) {
      serve(std::move(ready));
    }
  }
}

void ConnectionGate::add(int socket) {
  const std::scoped_lock lock(mutex_);
  connections_[socket] = {Clock::now() + timeout_};
}

void ConnectionGate::restart_deadline(int socket) { set_deadline(socket, Clock::now() + timeout_); }

void ConnectionGate::suspend_deadline(int socket) {
  set_deadline(socket, Clock::time_point::max());
}

void ConnectionGate::remove(int socket) {
  const std::scoped_lock lock(mutex_);
  if (connections_.erase(socket) > 0) {
    drain(Socket(fcntl(socket, F_DUPFD_CLOEXEC, 0)));
  }
}

void ConnectionGate::accept_client() {
  Socket client(accept4(listening_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (client.get() >= 0) {
    const std::scoped_lock lock(mutex_);
    watch(std::move(client), /*is_draining=*/false);
  } else if (errno == EMFILE || errno == ENFILE) {  // The client stays queued: do not spin.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

/// Returns the socket if it is ready to be served.
Socket ConnectionGate::read_from(int socket) {
  const std::scoped_lock lock(mutex_);
  const bool is_draining = connections_.at(socket).is_draining;
  char bytes[kMaxHeadBytes];
  const ssize_t count = recv(socket, bytes, sizeof bytes, is_draining ? 0 : MSG_PEEK);
  if (count == 0 || (count < 0 && errno != EAGAIN)) {
    disconnect(socket);
  } else if (count > 0 && !is_draining) {
    const std::optional<std::string_view> refusal = screen_head({bytes, bytes + count});
    if (refusal && refusal->empty()) {
      return forget(socket);
    }
    if (refusal) {
      const std::string response =
          fmt::format("HTTP/1.1 {}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", *refusal);
      send(socket, response.data(), response.size(), MSG_NOSIGNAL);
      drain(forget(socket));
    }
  }
  return Socket();
}

/// Discards the client's input: closing with unread bytes sends a reset, which may lose the reply.
void ConnectionGate::drain(Socket socket) {
  shutdown(socket.get(), SHUT_WR);
  watch(std::move(socket), /*is_draining=*/true);
}

void ConnectionGate::watch(Socket socket, bool is_draining) {
  // Edge-triggered, since peeked bytes stay readable and would wake the loop for ever.
  if (add_to_epoll(epoll_, socket, is_draining ? EPOLLIN : EPOLLIN | EPOLLET)) {
    const int key = socket.get();
    connections_[key] = {Clock::now() + timeout_, std::move(socket), is_draining};
  }
}

Socket ConnectionGate::forget(int socket) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr);
  return std::move(connections_.extract(socket).mapped().owned);
}

void ConnectionGate::disconnect(int socket) {
  shutdown(socket, SHUT_RDWR);
  forget(socket);
}

void ConnectionGate::set_deadline(int socket, Clock::time_point deadline) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = connections_.find(socket); found != connections_.end()) {
    found->second.deadline = deadline;
  }
}

/// Returns how long the caller may sleep: no deadline, present or future, comes sooner.
ConnectionGate::Clock::duration ConnectionGate::disconnect_slow_clients() {
  const std::scoped_lock lock(mutex_);
  while (!connections_.empty()) {
    const auto& [socket, slowest] = *std::ranges::min_element(
        connections_, {}, [](const auto& entry) { return entry.second.deadline; });
    const Clock::duration left = slowest.deadline - Clock::now();
    const bool has_room = connections_.size() <= max_connections_;
    if (left > timeout_ || (left.count() > 0 && has_room)) {
      return std::min(left, timeout_);
    }
    disconnect(socket);
  }
  return timeout_;
}

}  // namespace framejet
