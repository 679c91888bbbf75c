#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <thread>

#include "base/io/files.hpp"
#include "framejet/error.hpp"
#include "framejet/log.hpp"
#include "support/clips.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

/// Gives one client on loopback a fixed reply, calls `then`, and waits for the client to hang up.
class OneReplyServer {
 public:
  explicit OneReplyServer(
      const std::string& reply, const std::function<void()>& then = [] {})
      : listener_(socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(listener_, generic, size) != 0 || listen(listener_, 1) != 0 ||
        getsockname(listener_, generic, &size) != 0) {
      throw Error("cannot listen on loopback");
    }
    port_ = ntohs(address.sin_port);
    thread_ = std::thread([this, reply, then] {
      const int client = accept(listener_, nullptr, nullptr);
      char request[4096];
      recv(client, request, sizeof request, 0);
      send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
      then();
      while (recv(client, request, sizeof request, 0) > 0) {
      }
      close(client);
    });
  }

  ~OneReplyServer() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  std::string url(std::string_view scheme, std::string_view login) const {
    return fmt::format("{}://{}127.0.0.1:{}/clip", scheme, login, port_);
  }

 private:
  int listener_;
  int port_ = 0;
  std::thread thread_;
};

TEST(UrlTest, IsRead) {
  const ScratchFolder folder;
  const std::string video = read_file(write_clip(folder / "a.mkv", {.size = {96, 64}}), 1 << 30);
  for (const char* scheme : {"http", "HTTP"}) {
    const OneReplyServer server(
        fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}", video.size(), video));
    EXPECT_EQ(read_all(server.url(scheme, "")).size(), 10) << scheme;
  }
}

TEST(UrlTest, AFailureShowsNoPasswordEvenInTheDebugLog) {
  const std::pair<const char*, const char*> rows[] = {
      {"http", "HTTP/1.1 404 Not Found\r\n\r\n"},
      {"rtsp", "RTSP/1.0 404 Not Found\r\nCSeq: 1\r\n\r\n"}};
  for (const auto& row : rows) {
    const OneReplyServer server(row.second);
    set_log_level(LogLevel::kDebug);
    testing::internal::CaptureStderr();
    EXPECT_THAT(
        [&] {
          read_all(server.url(row.first, "admin:hunter2@"), {.access = {.is_camera = false}});
        },
        fails_with<SourceError>(server.url(row.first, "") + ": Server returned 404"));
    const std::string logged = testing::internal::GetCapturedStderr();
    set_log_level(LogLevel::kInfo);
    EXPECT_THAT(logged, testing::HasSubstr("404"));
    EXPECT_THAT(logged, testing::Not(testing::HasSubstr("hunter2")));
  }
}

TEST(UrlTest, AStopEndsTheWaitForASilentServer) {
  for (const char* scheme : {"http", "rtsp"}) {
    std::stop_source stop;
    const OneReplyServer server("", [&] { stop.request_stop(); });
    EXPECT_THAT(
        [&] {
          read_all(server.url(scheme, ""),
                   {.stop = stop.get_token(), .access = {.is_camera = false}});
        },
        fails_with<SourceError>("stopped"));
  }
}

}  // namespace
}  // namespace framejet::test
