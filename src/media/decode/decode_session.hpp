#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "media/decode/frame_uploader.hpp"
#include "media/decode/video_decoder.hpp"

namespace framejet {

/// A decoded frame before the reader has assigned its index and time.
struct DecodedFrame {
  Frame frame;
  std::optional<std::int64_t> stamp;  ///< The timestamp, in the stream's time base.
  std::int64_t duration_ticks = 0;
  double period_seconds = 0;  ///< The frame period from the codec's headers, or 0.
  bool is_from_hardware = false;
  std::int64_t tag = 0;
  bool has_aspect_tag = false;
};

class DecodeSession {
 public:
  /// `orientation` applies to frames that carry no orientation.
  DecodeSession(PacketSource& packets, const std::string& name, const ReadOptions& options,
                Orientation orientation, VideoDecoder::OnDamage on_damage);
  DecodeSession(const DecodeSession&) = delete;
  DecodeSession& operator=(const DecodeSession&) = delete;
  ~DecodeSession();

  std::optional<DecodedFrame> next();
  VideoDecoder& decoder() { return parts_->decoder; }
  SurfacePool* surfaces() { return parts_->uploader.surfaces(); }

 private:
  struct Parts {
    Parts(PacketSource& packets, const std::string& name, const ReadOptions& options,
          VideoDecoder::OnDamage on_damage)
        : uploader(options),
          decoder(packets, name, options, uploader.surfaces(), std::move(on_damage)) {}

    FrameUploader uploader;  // Must outlive the decoder, which uses its surfaces.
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
