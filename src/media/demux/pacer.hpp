#pragma once

#include <chrono>
#include <optional>
#include <stop_token>

#include "media/demux/demuxer.hpp"
#include "media/demux/timeline.hpp"

namespace framejet {

/// Holds a file's packets back until a camera would have sent them.
class Pacer final : public PacketSource {
 public:
  using Time = std::chrono::steady_clock::time_point;

  /// A `frame_rate` replaces the timestamps.
  Pacer(Demuxer& demuxer, std::stop_token stop, std::optional<double> frame_rate);

  /// The last packet counts as sent just now. Until then, none is held back.
  void start();
  /// When the last packet was due, however late it was asked for. Nothing before the start.
  std::optional<Time> due() const;

  Next next(AVPacket& packet) override;
  const AVCodecParameters& parameters() const override { return demuxer_.parameters(); }
  AVRational time_base() const override { return demuxer_.time_base(); }
  AVRational pixel_aspect(AVFrame& frame) const override { return demuxer_.pixel_aspect(frame); }

 private:
  Demuxer& demuxer_;
  std::stop_token stop_;
  bool uses_timestamps_;
  Timeline timeline_;
  Time::duration last_{};       ///< The last packet's time in the file.
  std::optional<Time> origin_;  ///< When the file's first packet would have been sent.
};

}  // namespace framejet
