#include "media/camera/rtp_relay.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <string>

#include "framejet/error.hpp"
#include "support/servers.hpp"

namespace framejet::test {
namespace {

/// A socket that is bound or connected to `port`.
int loopback_socket(decltype(connect) call, int port) {
  const int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (call(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw Error("cannot use port {}", port);
  }
  return descriptor;
}

bool append_from(int descriptor, std::size_t count, std::string& bytes) {
  bytes.resize(bytes.size() + count);
  return recv(descriptor, &bytes[bytes.size() - count], count, MSG_WAITALL) ==
         static_cast<ssize_t>(count);
}

}  // namespace

RtpRelay::RtpRelay(int server_port, Restamp restamp)
    : restamp_(std::move(restamp)), port_(free_port()), listener_(loopback_socket(bind, port_)) {
  listen(listener_, 1);
  thread_ = std::thread([this, server_port] { serve(server_port); });
}

RtpRelay::~RtpRelay() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

void RtpRelay::serve(int server_port) const {
  const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
  const int server = loopback_socket(connect, server_port);
  std::thread down([&] { pass_down(server, client); });
  char bytes[4096];
  for (ssize_t count = 0; (count = recv(client, bytes, sizeof bytes, 0)) > 0;) {
    send(server, bytes, count, MSG_NOSIGNAL);
  }
  shutdown(server, SHUT_RDWR);
  down.join();
  close(server);
  close(client);
}

/// Interleaved in RTSP, each RTP packet follows '$', a channel byte and a 16-bit length.
void RtpRelay::pass_down(int server, int client) const {
  constexpr std::size_t kStampOffset = 8;
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  int frame = -1;
  for (std::string bytes; append_from(server, 1, bytes); bytes.clear()) {
    const auto at = [&](int i) { return static_cast<unsigned char>(bytes[i]); };
    if (at(0) == '$' && append_from(server, 3, bytes) &&
        append_from(server, at(2) * 256 + at(3), bytes) && at(1) == 0) {
      std::uint32_t stamp = 0;
      std::memcpy(&stamp, &bytes[kStampOffset], sizeof stamp);
      stamp = ntohl(stamp);
      first = frame < 0 ? stamp : first;
      frame += std::exchange(last, stamp) != stamp || frame < 0 ? 1 : 0;
      stamp = htonl(restamp_(stamp - first, frame));
      std::memcpy(&bytes[kStampOffset], &stamp, sizeof stamp);
    }
    send(client, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
}

}  // namespace framejet::test
