#include "server/client.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include "framejet/error.hpp"

namespace framejet::test {

Client::Client(int port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const timeval timeout{.tv_sec = 60};  // It only turns a hang into a failure.
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw Error("nothing listens on port {}", port);
  }
}

void Client::send(std::string_view bytes) const {
  ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

Reply Client::receive() const {
  Reply reply;
  for (char c = 0; !reply.head.ends_with("\r\n\r\n"); reply.head += c) {
    if (recv(socket_.get(), &c, 1, 0) != 1) {
      return reply;
    }
  }
  reply.status = std::stoi(reply.head.substr(reply.head.find(' ')));
  constexpr std::string_view kLength = "Content-Length:";
  reply.body.resize(std::stoi(reply.head.substr(reply.head.find(kLength) + kLength.size())));
  if (!reply.body.empty()) {
    reply.body.resize(recv(socket_.get(), reply.body.data(), reply.body.size(), MSG_WAITALL));
  }
  return reply;
}

bool Client::reaches_its_end() const {
  char ignored[4096];
  ssize_t count = 0;
  do {
    count = recv(socket_.get(), ignored, sizeof ignored, 0);
  } while (count > 0);
  return count == 0 || errno == ECONNRESET;
}

std::string request_text(std::string_view line, std::string_view headers, std::string_view body) {
  return fmt::format("{} HTTP/1.1\r\n{}{}{}\r\n{}", line, headers,
                     headers.starts_with("Host:") ? "" : "Host: localhost\r\n",
                     body.empty() ? "" : fmt::format("Content-Length: {}\r\n", body.size()), body);
}

Reply send_raw(int port, std::string_view bytes) {
  const Client client(port);
  client.send(bytes);
  return client.receive();
}

Reply fetch(int port, std::string_view line, std::string_view headers) {
  return send_raw(port, request_text(line, headers));
}

Reply post_source(int port, std::string_view body, std::string_view type) {
  return send_raw(port,
                  request_text("POST /sources", fmt::format("Content-Type: {}\r\n", type), body));
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const unsigned char c : text) {
    encoded += fmt::format("%{:02X}", c);
  }
  return encoded;
}

}  // namespace framejet::test
