#pragma once

#include <string>

#include "cuda/stream.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// Our context and a stream as a device for FFmpeg, which would otherwise make a context for each
/// codec and use the default stream. Null if FFmpeg cannot use CUDA.
av::BufferPtr share_with_ffmpeg(const cuda::Stream& stream);

/// Has one of FFmpeg's decoders hand its work to NVDEC, on our context and stream.
class Nvdec {
 public:
  /// The stream must outlive the decoder and its frames.
  explicit Nvdec(cuda::Stream& stream) : stream_(stream) {}
  Nvdec(const Nvdec&) = delete;
  Nvdec& operator=(const Nvdec&) = delete;

  /// A decoder that is yet to be opened, and that this object must outlive. Null if refused.
  av::CodecPtr make_decoder(AVCodecID id);

  /// Why the hardware does not take the stream, or empty. It is asked as the first packet of each
  /// new format is sent. After a refusal, a software decoder must be given that packet again.
  const std::string& refusal() const { return refusal_; }

  /// Call it after each packet. When a format's last frame comes out after the next format has
  /// begun, FFmpeg frees the old format's description and then reads it, unless we hold it too.
  void hold_format(const AVCodecContext& decoder);

 private:
  static AVPixelFormat choose_format(AVCodecContext* decoder, const AVPixelFormat* offers) noexcept;

  cuda::Stream& stream_;
  std::string refusal_;
  av::BufferPtr format_;
  av::BufferPtr former_format_;
};

}  // namespace framejet
