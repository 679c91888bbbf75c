#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "media/camera/packet_queue.hpp"
#include "media/demux/demuxer.hpp"
#include "media/demux/live_playlist.hpp"

namespace framejet {

/// What came of opening a URL, if that was done before it was known to be a camera.
struct FirstAttempt {
  std::unique_ptr<Demuxer> connected;
  bool was_login_refused = false;
};

/// Stays connected to a camera on a thread of its own. Whatever holds up the decoder, the socket
/// is emptied, so the camera loses nothing and each packet's time of arrival is true.
class Receiver {
 public:
  Receiver(const MediaSource& source, const ReadOptions& options, FirstAttempt first);

  /// Waits for it. Nothing at a stop.
  std::optional<ReceivedPacket> take(const std::stop_token& stop);
  /// Forgets the packets that wait, and connects anew.
  void reconnect();

 private:
  void stay_connected(const std::stop_token& closing, std::unique_ptr<Demuxer> demuxer);
  /// Until the connection ends.
  void receive(Demuxer& demuxer, const std::stop_token& closing);
  void add(ReceivedPacket received);

  std::string name_;
  std::string location_;
  Access access_;
  std::optional<int> stream_number_;
  int refused_logins_;  ///< Since the last connection.
  std::int64_t connections_ = 0;
  LivePlaylist playlist_;
  std::shared_ptr<const CameraStream> last_stream_;  ///< Of the last packet.

  std::mutex mutex_;
  std::condition_variable_any has_more_;
  PacketQueue queue_;
  bool must_reconnect_ = false;
  std::jthread thread_;
};

}  // namespace framejet
