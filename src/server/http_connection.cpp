// cpp-httplib parses requests and writes responses, but the sockets are ours. Its own loop gives
// each client one of a few threads for as long as it sends a byte now and then, takes headers
// without end, and cannot stop until the last client has gone.

#include "server/http_connection.hpp"

#include <httplib.h>
#include <poll.h>

#include <algorithm>
#include <charconv>

#include "base/log.hpp"
#include "base/text/strings.hpp"

namespace framejet {
namespace {

using SteadyTime = HttpConnection::Clock::time_point;

/// A socket with a deadline, and a budget of bytes after which it seems to end.
class LimitedStream final : public httplib::Stream {
 public:
  explicit LimitedStream(int descriptor) : descriptor_(descriptor) {}

  void allow(std::size_t bytes, SteadyTime deadline) {
    budget_ = bytes;
    deadline_ = deadline;
  }

  ssize_t read(char* data, std::size_t size) override {
    if (budget_ == 0) {
      return 0;
    }
    if (unread_.empty()) {  // The library asks for one byte at a time.
      const ssize_t count = wait_for(POLLIN) ? recv(descriptor_, buffer_, sizeof buffer_, 0) : -1;
      if (count <= 0) {
        return count;
      }
      unread_ = std::string_view(buffer_, count);
    }
    const std::size_t count = unread_.copy(data, std::min(size, budget_));
    unread_.remove_prefix(count);
    budget_ -= count;
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* data, std::size_t size) override {
    for (std::string_view rest(data, size); !rest.empty();) {
      const ssize_t count =
          wait_for(POLLOUT) ? send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL) : -1;
      if (count < 0) {
        return -1;
      }
      rest.remove_prefix(count);
    }
    return static_cast<ssize_t>(size);
  }

  // Versions of the library differ in which of these they ask for. None needs a true answer here.
  // NOLINTBEGIN(modernize-use-override)
  bool is_readable() const { return true; }
  bool is_writable() const { return true; }
  bool wait_readable() const { return true; }
  bool wait_writable() const { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
  socket_t socket() const { return INVALID_SOCKET; }
  time_t duration() const { return 0; }
  // NOLINTEND(modernize-use-override)

 private:
  bool wait_for(short events) const {
    pollfd wanted{descriptor_, events};
    while (true) {
      const auto left =
          std::chrono::ceil<std::chrono::milliseconds>(deadline_ - HttpConnection::Clock::now());
      const int ready = left.count() > 0 ? poll(&wanted, 1, static_cast<int>(left.count())) : 0;
      if (ready >= 0 || errno != EINTR) {
        return ready > 0;
      }
    }
  }

  int descriptor_;
  SteadyTime deadline_;
  std::size_t budget_ = 0;
  char buffer_[4096] = {};
  std::string_view unread_;
};

HttpRequest plain_request(const httplib::Request& parsed) {
  HttpRequest request{.method = parsed.method == "HEAD" ? "GET" : parsed.method,
                      .path = parsed.path,
                      .query = {parsed.params.begin(), parsed.params.end()}};
  for (const auto& [name, value] : parsed.headers) {
    std::string& joined = request.headers[ascii_lower(name)];
    joined += (joined.empty() ? "" : ", ") + value;
  }
  return request;
}

std::size_t body_bytes_of(const HttpRequest& request) {
  const std::string length = request.header("content-length");
  if (length.empty() || request.headers.contains("transfer-encoding")) {
    throw HttpError(HttpStatus::kLengthRequired, "a body needs a Content-Length");
  }
  if (request.headers.contains("content-encoding")) {
    throw HttpError(HttpStatus::kWrongType, "a body cannot be compressed");
  }
  std::size_t bytes = 0;
  const char* end = length.data() + length.size();
  const auto [stop, error] = std::from_chars(length.data(), end, bytes);
  if (stop != end) {
    throw HttpError(HttpStatus::kBadRequest, "Content-Length must be one whole number");
  }
  if (error != std::errc() || bytes > kMaxBodyBytes) {
    throw HttpError(HttpStatus::kTooLarge, "a body may have at most {} bytes", kMaxBodyBytes);
  }
  return bytes;
}

}  // namespace

class HttpConnection::Exchange : httplib::Server {
 public:
  Exchange(HttpConnection& connection, const HttpHandler& handler, Clock::duration patience,
           std::stop_token stop)
      : connection_(connection),
        handler_(handler),
        patience_(patience),
        stop_(std::move(stop)),
        stream_(connection.socket_.get()) {
    set_pre_routing_handler([this](const httplib::Request& parsed, httplib::Response& response) {
      answer(parsed, response);
      return HandlerResponse::Handled;
    });
  }

  void serve() {
    do {
      wait_for_client(kMaxHeadBytes);
      may_go_on_ = false;
    } while (process_next(*this) && may_go_on_);

    // Closing with bytes unread would reset the connection, and the client might lose the response.
    shutdown(connection_.socket_.get(), SHUT_WR);
    stream_.allow(std::size_t{64} << 20, Clock::now() + std::chrono::seconds(2));
    for (char ignored[4096]; stream_.read(ignored, sizeof ignored) > 0;) {
    }
  }

 private:
  void wait_for_client(std::size_t max_bytes) {
    connection_.waiting_since_ = Clock::now();
    stream_.allow(max_bytes, Clock::now() + patience_);
  }

  /// A template, so that the call which this version of the library lacks is not compiled.
  template <typename Self>
  bool process_next(Self& self) {
    const auto prepare = [this](httplib::Request& parsed) { take_over(parsed); };
    bool is_last = false;
    if constexpr (requires { self.process_request(stream_, false, is_last, prepare); }) {
      return self.process_request(stream_, false, is_last, prepare) && !is_last;
    } else {
      return self.process_request(stream_, "", 0, "", 0, false, is_last, prepare) && !is_last;
    }
  }

  void take_over(httplib::Request& parsed) {
    // A few bytes of either could ask for much work: Brotli runs at its slowest setting.
    parsed.ranges.clear();
    parsed.headers.erase("Accept-Encoding");
    // A body that was refused unread must not pass for the next request.
    may_go_on_ = !parsed.has_header("Content-Length") && !parsed.has_header("Transfer-Encoding");
    if (!may_go_on_) {
      parsed.headers.erase("Connection");
      parsed.set_header("Connection", "close");
    }
  }

  void answer(const httplib::Request& parsed, httplib::Response& response) {
    HttpRequest request = plain_request(parsed);
    request.stop = stop_;
    request.read_body = [&] { return read_body(body_bytes_of(request)); };
    connection_.waiting_since_ = SteadyTime::max();
    const HttpResponse reply = handler_(request);
    wait_for_client(0);

    response.status = static_cast<int>(reply.status);
    response.set_content(reply.body, reply.type.c_str());
    response.headers.insert(reply.headers.begin(), reply.headers.end());
  }

  std::string read_body(std::size_t bytes) {
    wait_for_client(bytes);
    std::string body(bytes, '\0');
    for (std::size_t done = 0; done < bytes;) {
      const ssize_t count = stream_.read(body.data() + done, bytes - done);
      if (count <= 0) {
        throw HttpError(HttpStatus::kBadRequest, "only {} of the body's {} bytes came", done,
                        bytes);
      }
      done += count;
    }
    connection_.waiting_since_ = SteadyTime::max();
    return body;
  }

  HttpConnection& connection_;
  const HttpHandler& handler_;
  Clock::duration patience_;
  std::stop_token stop_;
  LimitedStream stream_;
  bool may_go_on_ = false;
};

HttpConnection::HttpConnection(Socket socket, const HttpHandler& handler, Clock::duration patience)
    : socket_(std::move(socket)), thread_([this, &handler, patience](std::stop_token stop) {
        try {
          Exchange(*this, handler, patience, std::move(stop)).serve();
        } catch (const std::exception& error) {
          log::error("HTTP: {}", error.what());
        }
        socket_.shut_down();
        is_over_ = true;
      }) {}

void HttpConnection::hang_up() {
  thread_.request_stop();
  socket_.shut_down();
}

}  // namespace framejet
