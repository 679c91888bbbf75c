#include "support/servers.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <random>
#include <sstream>
#include <thread>

#include "framejet/error.hpp"

namespace framejet::test {
namespace {

/// Whether `bind` or `connect` succeeds on a new socket.
bool socket_can(decltype(connect) call, int type, int port) {
  const int descriptor = socket(AF_INET, type | SOCK_CLOEXEC, 0);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const int status = call(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  close(descriptor);
  return status == 0;
}

Words tied_to_this_thread(Words command) {
  const std::string path = find_program(command.at(0));
  if (path.empty()) {
    throw Error("there is no {}", command[0]);
  }
  command[0] = path;
  command.insert(command.begin(), {"setpriv", "--pdeathsig", "KILL"});
  return command;
}

int times_published(const Process& server, std::string_view path) {
  const std::string log = server.out();
  const std::string line = fmt::format("is publishing to path '{}'", path);
  int times = 0;
  for (auto at = log.find(line); at != log.npos; at = log.find(line, at + 1)) {
    ++times;
  }
  return times;
}

Words publishing_command(const MediaMtx::Options& server, std::string_view path,
                         const std::string& clip, const Words& options) {
  std::string login = server.user.empty() ? "" : server.user + ':';
  for (const unsigned char character : server.password) {
    login += fmt::format("%{:02x}", character);
  }
  Words command{"ffmpeg", "-nostdin", "-re",  "-stream_loop",    "-1", "-i", clip, "-c",
                "copy",   "-f",       "rtsp", "-rtsp_transport", "tcp"};
  command.insert(command.end(), options.begin(), options.end());
  command.push_back(fmt::format("rtsp://{}{}127.0.0.1:{}/{}", login, login.empty() ? "" : "@",
                                server.port, path));
  return command;
}

}  // namespace

std::string find_program(std::string_view name) {
  const char* search = std::getenv("PATH");
  std::istringstream folders(
      fmt::format("{}:/usr/sbin:{}", search != nullptr ? search : "", FRAMEJET_CONDA_BIN));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (std::string path = fmt::format("{}/{}", folder, name); access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  return "";
}

int free_port() {
  // Stay below the ephemeral ports, so that no outgoing connection takes the port meanwhile.
  std::uniform_int_distribution<int> halves(5'000, 16'000);
  for (std::random_device random;;) {
    const int port = 2 * halves(random);
    if (socket_can(bind, SOCK_STREAM, port) && socket_can(bind, SOCK_DGRAM, port) &&
        socket_can(bind, SOCK_STREAM, port + 1) && socket_can(bind, SOCK_DGRAM, port + 1)) {
      return port;
    }
  }
}

bool eventually(const std::function<bool()>& is_so, std::chrono::seconds timeout) {
  const auto end = std::chrono::steady_clock::now() + timeout;
  while (!is_so()) {
    if (std::chrono::steady_clock::now() > end) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

Daemon::Daemon(const Words& command) : Process(".", tied_to_this_thread(command)) {}

Server::Server(const Words& command, int port) : Daemon(command) {
  if (!eventually([&] { return has_ended() || socket_can(connect, SOCK_STREAM, port); }) ||
      has_ended()) {
    throw Error("{} does not listen on port {}: {}{}", command[0], port, out(), err());
  }
}

MediaMtx::MediaMtx(Options options) : options_(std::move(options)) {
  constexpr std::string_view kSettings = R"(
rtspAddress: 127.0.0.1:{0}
rtpAddress: 127.0.0.1:{0}
rtcpAddress: 127.0.0.1:{1}
rtspTransports: [udp, tcp]
rtspAuthMethods: [{2}]
readTimeout: 60s
rtmp: false
hls: false
webrtc: false
srt: false
authInternalUsers: [{{user: '{3}', pass: '{4}', permissions: [{{action: publish}}, {{action: read}}]}}]
paths: {{all_others: }}
)";
  const std::string settings =
      fmt::format(kSettings, port(), port() + 1, options_.digest ? "digest" : "basic",
                  options_.user.empty() ? "any" : options_.user, options_.password);
  server_.emplace(Words{"mediamtx", folder_.write("mediamtx.yml", settings)}, port());
}

std::string MediaMtx::url(std::string_view path) const {
  return fmt::format("rtsp://127.0.0.1:{}/{}", port(), path);
}

bool MediaMtx::wait_for_publisher(std::string_view path, int times) const {
  return eventually([&] { return times_published(*server_, path) >= times; });
}

FfmpegPublisher::FfmpegPublisher(const MediaMtx& server, std::string_view path,
                                 const std::string& clip, const Words& options)
    : FfmpegPublisher(server, path, publishing_command(server.options_, path, clip, options),
                      times_published(*server.server_, path)) {}

FfmpegPublisher::FfmpegPublisher(const MediaMtx& server, std::string_view path,
                                 const Words& command, int times_before)
    : Daemon(command) {
  if (!server.wait_for_publisher(path, times_before + 1)) {
    throw Error("ffmpeg does not publish {}: {}{}", path, err(), server.server_->out());
  }
}

}  // namespace framejet::test
