#pragma once

#include <string>
#include <string_view>

#include "server/listener.hpp"

namespace framejet::test {

struct Reply {
  int status = 0;  ///< 0 if no response came.
  std::string head;
  std::string body;
};

/// A raw TCP client of 127.0.0.1, which can send malformed HTTP.
class Client {
 public:
  explicit Client(int port);

  void send(std::string_view bytes) const;
  /// Waits for the next response.
  Reply receive() const;
  /// Waits for the server to hang up.
  bool reaches_its_end() const;

 private:
  Socket socket_;
};

/// `line` is as in "GET /". Each of `headers` ends in "\r\n"; Host and Content-Length are added.
std::string request_text(std::string_view line, std::string_view headers = "",
                         std::string_view body = "");
Reply send_raw(int port, std::string_view bytes);
Reply fetch(int port, std::string_view line, std::string_view headers = "");
Reply post_source(int port, std::string_view body, std::string_view type = "application/json");

std::string percent_encoded(std::string_view text);

}  // namespace framejet::test
