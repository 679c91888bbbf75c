#pragma once

// Real servers on loopback, which go away with their objects.

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "support/process.hpp"

namespace framejet::test {

/// Its path, from `$PATH`, /usr/sbin or the folder that `scripts/setup servers` fills; or empty.
std::string find_program(std::string_view name);

/// A port of 127.0.0.1 that is free for TCP and UDP, as is the next one. It is even, as RTP wants.
int free_port();

/// Asks again and again until the answer is yes, or the patience is over.
bool eventually(const std::function<bool()>& is_so,
                std::chrono::seconds timeout = std::chrono::seconds(60));

/// A child that is killed with the thread that started it, also if the test crashes.
class Daemon : public Process {
 public:
  /// The first word is a name for find_program.
  explicit Daemon(const Words& command);
};

/// Throws, with what the program wrote, if it does not come to listen on the TCP `port`.
class Server : public Daemon {
 public:
  Server(const Words& command, int port);
};

/// An RTSP server. Anyone may publish to any path, and read it.
class MediaMtx {
 public:
  struct Options {
    std::string user;  ///< If there is one, reading and publishing need it.
    std::string password;
    bool digest = false;  ///< In place of basic authentication.
    int port = free_port();
  };

  MediaMtx() : MediaMtx(Options()) {}
  explicit MediaMtx(Options options);

  int port() const { return options_.port; }
  /// Without credentials.
  std::string url(std::string_view path) const;
  /// Waits until `path` has been published so many `times`.
  bool wait_for_publisher(std::string_view path, int times = 1) const;
  Process& process() { return *server_; }

 private:
  friend class FfmpegPublisher;

  Options options_;
  ScratchFolder folder_;
  std::optional<Server> server_;
};

/// A camera: ffmpeg sends a clip again and again at its own rate, without decoding it.
class FfmpegPublisher : public Daemon {
 public:
  /// Returns once the server has the stream. `options` are ffmpeg's, for the output.
  FfmpegPublisher(const MediaMtx& server, std::string_view path, const std::string& clip,
                  const Words& options = {});

 private:
  FfmpegPublisher(const MediaMtx& server, std::string_view path, const Words& command,
                  int times_before);
};

}  // namespace framejet::test

#define REQUIRE_PROGRAM(name) \
  FRAMEJET_REQUIRE(!::framejet::test::find_program(name).empty(), fmt::format("no {}", name))

#define REQUIRE_RTSP_SERVER()    \
  do {                           \
    REQUIRE_PROGRAM("mediamtx"); \
    REQUIRE_PROGRAM("ffmpeg");   \
  } while (false)
