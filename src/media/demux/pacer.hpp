#pragma once

#include <optional>
#include <stop_token>

#include "media/demux/demuxer.hpp"
#include "media/demux/timeline.hpp"

namespace framejet {

/// Delays a file's packets to their timestamps, so that the file plays like a camera.
class Pacer final : public PacketSource {
 public:
  /// A `frame_rate` replaces the timestamps.
  Pacer(Demuxer& demuxer, std::stop_token stop, std::optional<double> frame_rate);

  /// Starts pacing, as if the last packet had just been due. Earlier packets are not delayed.
  void start();
  /// When the last packet was due, even if it was read late. Empty before `start`.
  std::optional<Instant> due() const;

  Next next(AVPacket& packet) override;
  const AVCodecParameters& parameters() const override { return demuxer_.parameters(); }
  AVRational time_base() const override { return demuxer_.time_base(); }
  AVRational pixel_aspect(AVFrame& frame) const override { return demuxer_.pixel_aspect(frame); }

 private:
  Demuxer& demuxer_;
  std::stop_token stop_;
  bool uses_timestamps_;
  Timeline timeline_;
  Instant::duration last_{};       ///< The last packet's time in the file.
  std::optional<Instant> origin_;  ///< The wall-clock time of the file's time 0.
};

}  // namespace framejet
