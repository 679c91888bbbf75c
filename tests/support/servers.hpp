#pragma once

// Runs real servers on loopback for as long as their objects live.

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "support/process.hpp"

namespace framejet::test {

/// Searches `$PATH`, /usr/sbin and the folder of `scripts/setup servers`. Returns "" if absent.
std::string find_program(std::string_view name);

/// Returns an even port of 127.0.0.1 that, like the next one, is free for TCP and UDP, as RTP
/// needs.
int free_port();

/// Polls `is_so` until it is true, and returns false after the timeout.
bool eventually(const std::function<bool()>& is_so,
                std::chrono::seconds timeout = std::chrono::seconds(60));

/// A child process that is killed when the thread that started it ends, even in a crash.
class Daemon : public Process {
 public:
  /// The first word is a name for find_program.
  explicit Daemon(const Words& command);
};

/// A daemon that listens on a TCP `port`. If it does not, the constructor throws with its output.
class Server : public Daemon {
 public:
  Server(const Words& command, int port);
};

/// An RTSP server. Anyone may publish to any path, and read it.
class MediaMtx {
 public:
  struct Options {
    std::string user;  ///< If set, reading and publishing need this login.
    std::string password;
    bool digest = false;  ///< Use digest instead of basic authentication.
    int port = free_port();
  };

  MediaMtx() : MediaMtx(Options()) {}
  explicit MediaMtx(Options options);

  int port() const { return options_.port; }
  /// The URL has no credentials.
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

/// A simulated camera: ffmpeg loops a clip to the server in real time, without re-encoding.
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
