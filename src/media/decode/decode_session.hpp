#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "media/decode/frame_uploader.hpp"
#include "media/decode/video_decoder.hpp"

namespace framejet {

/// A frame that has yet to get its index and its time.
struct DecodedFrame {
  Frame frame;
  std::optional<std::int64_t> stamp;  ///< In the stream's ticks.
  std::int64_t duration_ticks = 0;
  double period_seconds = 0;  ///< By the codec's own headers, or 0.
  bool is_from_hardware = false;
  std::int64_t tag = 0;
  bool has_aspect_tag = false;
};

/// One decoder, with the memory that its frames are delivered in.
class DecodeSession {
 public:
  /// `orientation` holds for frames that have none of their own.
  DecodeSession(PacketSource& packets, const std::string& name, const ReadOptions& options,
                Orientation orientation, VideoDecoder::OnDamage on_damage);
  DecodeSession(const DecodeSession&) = delete;
  DecodeSession& operator=(const DecodeSession&) = delete;
  ~DecodeSession();

  /// In display order; nothing at the end. Throws a SourceError with the bare cause.
  std::optional<DecodedFrame> next();
  VideoDecoder& decoder() { return parts_->decoder; }
  /// Null without a GPU.
  SurfacePool* surfaces() { return parts_->uploader.surfaces(); }

 private:
  struct Parts {
    Parts(PacketSource& packets, const std::string& name, const ReadOptions& options,
          VideoDecoder::OnDamage on_damage)
        : uploader(options),
          decoder(packets, name, options, uploader.surfaces(), std::move(on_damage)) {}

    FrameUploader uploader;  // Before the decoder, which uses its surfaces.
    VideoDecoder decoder;
  };

  PacketSource& packets_;
  std::string name_;
  bool has_reported_stretch_ = false;
  Orientation orientation_;
  std::optional<double> aspect_;
  std::function<void(std::shared_ptr<void>)> on_finished_;
  std::shared_ptr<Parts> parts_;
};

}  // namespace framejet
