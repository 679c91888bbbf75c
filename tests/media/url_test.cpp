#include "media/url.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <thread>

#include "base/files.hpp"
#include "base/text/strings.hpp"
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

TEST(UrlTest, LosesItsCredentials) {
  const std::pair<const char*, const char*> rows[] = {
      {"rtsp://admin:secret@camera.example:554/main", "rtsp://camera.example:554/main"},
      {"rtsp://admin:p@ss@camera.example/main", "rtsp://camera.example/main"},
      {"rtsp://admin:pa/s#s@camera.example/main", "rtsp://camera.example/main"},
      {"http://[::1]:80/a@2x.mp4", "http://[::1]:80/a@2x.mp4"},
      {"http://camera.example/v?channel=1&Password=x&token=y",
       "http://camera.example/v?channel=1&Password=***&token=***"},
      {"rtsp://admin:12/x@camera/main", "rtsp://camera/main"},
      {"rtsp://admin:a@b/x@camera/main", "rtsp://camera/main"},
      {"http://admin:a@b/x@10.0.0.1/main", "http://10.0.0.1/main"},
      {"rtsp://admin:ab/cd==@camera/main", "rtsp://camera/main"},
      {"http://admin:12/x@camera.example/v", "http://***@camera.example/v"},
      {"http://camera.example/a@2x.mp4", "http://camera.example/a@2x.mp4"},
      {"http://camera.example:81/v?pw=a@b/c&d&channel=2",
       "http://camera.example:81/v?pw=***&channel=2"},
      {"http://h/v?loginuse=me&loginpas=x&YWRtaW4=", "http://h/v?loginuse=***&loginpas=***"},
      {"rtsp://h/user=me&password=x&channel=1&stream=0.sdp?",
       "rtsp://h/user=***&password=***&channel=1&stream=0.sdp?"},
      {"rtsp://h/cam/realmonitor?channel=1&subtype=0",
       "rtsp://h/cam/realmonitor?channel=1&subtype=0"},
      {"rtsp://h/h264Preview_01_main", "rtsp://h/h264Preview_01_main"},
      {"rtsps://h:7441/Ab3dEf6hIj9lMn2p", "rtsps://h:7441/Ab3d***"},
      {"rtsp://admin:secret", "rtsp://***"},
      {"udp://:1234", "udp://:1234"},
      {" rtsp://admin:secret@h/a", " rtsp://h/a"},
      {"admin:secret@rtsp://h/a", "***@rtsp://h/a"},
      {"admin:secret@h/a?pw=x", "***@h/a?pw=***"},
      {"10.0.0.1/user=me_password=x", "10.0.0.1/user=***"},
      {"runs/iou=0.5_score=0.3/a?.mp4", "runs/iou=0.5_score=0.3/a?.mp4"},
      {"key=a@b.mp4", "key=a@b.mp4"},
  };
  for (const auto& [url, shown] : rows) {
    EXPECT_EQ(redact_location(url), shown);
    EXPECT_EQ(without_credentials(shown), shown);
  }
}

TEST(UrlTest, LosesItsCredentialsInAMessage) {
  EXPECT_EQ(without_credentials("from http://a:b c@one/ to 'http://c:d@two/?pw=e': refused"),
            "from http://one/ to 'http://two/?pw=***': refused");
  EXPECT_EQ(without_credentials("Skip (URI=\"key?token=x\")"), "Skip (URI=***\")");
  for (const char* harmless : {"rtsp://h:554/a#2: cannot write me@home.mp4", "", " a\n\"",
                               "use mqtt://h:1883 or hf://owner/repo@revision/file"}) {
    EXPECT_EQ(without_credentials(harmless), harmless);
  }
}

TEST(UrlTest, ShowsNoPieceOfARandomPassword) {
  // Nothing else in these URLs has a 'Z' or a '7'.
  constexpr std::string_view kAlphabet = "ZZ77@/:?#=;%. ,'[";
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string password(1 + random() % 10, ' ');
    std::ranges::generate(password, [&] { return kAlphabet[random() % kAlphabet.size()]; });
    if (password.starts_with("//")) {
      continue;  // It would make a scheme of the user's name.
    }
    for (const char* form :
         {"rtsp://admin:{}@camera/a", "http://admin:{}@10.0.0.1:81/a", " rtsp://me:{}@h.example",
          "admin:{}@camera/a", "http://10.0.0.1:81/a?pw={}",
          "rtsp://me:x@camera/a?pw={}&channel=1"}) {
      const std::string url = replace_all(form, "{}", password);
      const std::string shown = redact_location(url);
      ASSERT_EQ(shown.find_first_of("Z7"), shown.npos) << url << " gives " << shown;
    }
  }
}

TEST(UrlTest, GetsALoginThatFfmpegReadsRightly) {
  EXPECT_EQ(with_login("rtsp://old:x@host/a", "m:e", "p@ %41/#?\n"),
            "rtsp://m%3Ae:p%40%20%2541%2F%23%3F%0A@host/a");
  EXPECT_EQ(with_login("rtsp://me:a/b#%40@host/a", "", ""), "rtsp://me:a%2Fb%23%40@host/a");
  EXPECT_EQ(with_login("rtsp://me:12/x@host/a", "", ""), "rtsp://me:12%2Fx@host/a");
  EXPECT_EQ(with_login("http://host:80/a@b", "", ""), "http://host:80/a@b");
}

TEST(UrlTest, IsRead) {
  const ScratchFolder folder;
  const std::string video = read_file(write_clip(folder / "a.mkv", {.size = {96, 64}}), 1 << 30);
  const OneReplyServer server(
      fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}", video.size(), video));
  EXPECT_EQ(read_all(server.url("http", "")).size(), 10);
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
