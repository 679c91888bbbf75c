#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "server/http.hpp"
#include "server/listener.hpp"

namespace framejet {

inline constexpr std::size_t kMaxHeadBytes = 32 << 10;
inline constexpr std::size_t kMaxBodyBytes = 64 << 10;

/// Answers one client's requests on a thread of its own.
class HttpConnection {
 public:
  using Clock = std::chrono::steady_clock;

  /// The client gets `patience` to send the whole of a request, and again to take the response.
  HttpConnection(Socket socket, const HttpHandler& handler, Clock::duration patience);
  ~HttpConnection() { hang_up(); }

  void hang_up();
  bool is_over() const { return is_over_; }
  /// When it began to wait for its client: the latest of all times while it is at work itself.
  Clock::time_point waiting_since() const { return waiting_since_; }

 private:
  class Exchange;

  Socket socket_;
  std::atomic<Clock::time_point> waiting_since_ = Clock::now();
  std::atomic<bool> is_over_ = false;
  std::jthread thread_;
};

}  // namespace framejet
