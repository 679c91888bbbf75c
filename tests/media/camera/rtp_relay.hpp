#pragma once

#include <cstdint>
#include <functional>
#include <thread>

namespace framejet::test {

/// A loopback TCP proxy for one RTSP client that rewrites the video's RTP timestamps. The publisher
/// cannot set them, because ffmpeg starts at a random value.
class RtpRelay {
 public:
  /// `ticks` count from the first frame, and `frame` in the order of sending.
  using Restamp = std::function<std::uint32_t(std::uint32_t ticks, int frame)>;

  RtpRelay(int server_port, Restamp restamp);
  RtpRelay(const RtpRelay&) = delete;
  RtpRelay& operator=(const RtpRelay&) = delete;
  /// The client must have disconnected.
  ~RtpRelay();

  int port() const { return port_; }

 private:
  void serve(int server_port) const;
  void pass_down(int server, int client) const;

  Restamp restamp_;
  int port_;
  int listener_;
  std::thread thread_;
};

}  // namespace framejet::test
