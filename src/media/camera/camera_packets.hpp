#pragma once

#include <functional>
#include <optional>
#include <string>

#include "media/camera/decoder_open_schedule.hpp"
#include "media/camera/receiver.hpp"

namespace framejet {

/// A camera's packets as one stream, for as long as it comes back with the same parameters.
///
/// Setting up NVDEC stalls every other decoder, and FFmpeg does that again after each flush. So a
/// decoder is told nothing of a gap: it only gets a keyframe next.
class CameraPackets final : public PacketSource {
 public:
  using Time = std::chrono::steady_clock::time_point;
  using OnDown = std::function<void(const std::string& cause)>;

  CameraPackets(Receiver& receiver, std::stop_token stop, OnDown on_down)
      : receiver_(receiver), stop_(std::move(stop)), on_down_(std::move(on_down)) {}

  /// Waits for the first packet for a new decoder, and for its turn to open. False at a stop.
  bool begin(bool on_gpu);
  /// Ends at a stop, and where the camera needs another decoder. Throws a SourceError with the bare
  /// cause if packets have long come in vain.
  Next next(AVPacket& packet) override;
  /// Call it for each frame that comes of them.
  void note_frame();
  /// After the decoder has failed.
  void reconnect();

  // By a frame's tag. A decoder that carries none gives 0.
  bool is_before_gap(std::int64_t tag) const { return tag > 0 && tag < epoch_; }
  bool is_before_outage(std::int64_t tag) const { return tag > 0 && tag < connection_epoch_; }

  // Of the last packet.
  const CameraStream& stream() const { return *stream_; }
  Time arrival() const { return arrival_; }
  std::int64_t tag() const override { return epoch_; }
  /// Since the last call, because the decoder was too far behind.
  std::int64_t take_dropped() { return std::exchange(dropped_, 0); }

  const AVCodecParameters& parameters() const override { return *first_stream_->parameters; }
  AVRational time_base() const override { return first_stream_->time_base; }
  AVRational pixel_aspect(AVFrame& frame) const override { return frame.sample_aspect_ratio; }

 private:
  /// Puts the next packet that a decoder can use in `ahead_`.
  bool look_ahead();

  Receiver& receiver_;
  std::stop_token stop_;
  OnDown on_down_;

  std::optional<ReceivedPacket> ahead_;
  std::shared_ptr<const CameraStream> first_stream_;  ///< Of the present decoder.
  std::shared_ptr<const CameraStream> stream_;
  Time arrival_;
  std::int64_t epoch_ = 0;             ///< Of packets without a gap. It counts from 1.
  std::int64_t connection_epoch_ = 0;  ///< The first of the latest connection.
  std::int64_t dropped_ = 0;
  std::optional<Time> undecoded_since_;
  DecoderOpenSchedule::Token opening_;  ///< Until the decoder has taken its first packet.
};

}  // namespace framejet
