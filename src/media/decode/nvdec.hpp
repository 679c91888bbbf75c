#pragma once

#include <string>

#include "cuda/stream.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// Wraps our CUDA context and stream as an FFmpeg device. FFmpeg would otherwise create a context
/// for each codec and use the default stream. Returns null if FFmpeg cannot use CUDA.
av::BufferPtr share_with_ffmpeg(const cuda::Stream& stream);

class Nvdec {
 public:
  /// The stream must outlive the decoder and its frames.
  explicit Nvdec(cuda::Stream& stream) : stream_(stream) {}
  Nvdec(const Nvdec&) = delete;
  Nvdec& operator=(const Nvdec&) = delete;

  /// Returns an unopened decoder, which this object must outlive, or null if NVDEC cannot be used.
  av::CodecPtr make_decoder(AVCodecID id);

  /// Why NVDEC cannot decode the stream, or empty. It is set when the first packet of a format is
  /// sent, and that packet must then be resent to a software decoder.
  const std::string& refusal() const { return refusal_; }

  /// Call after each packet. It keeps the previous hw_frames_ctx alive, which FFmpeg would use
  /// after freeing if a frame is output after a format change.
  void hold_format(const AVCodecContext& decoder);

 private:
  static AVPixelFormat choose_format(AVCodecContext* decoder, const AVPixelFormat* offers) noexcept;

  cuda::Stream& stream_;
  std::string refusal_;
  av::BufferPtr format_;
  av::BufferPtr former_format_;
};

}  // namespace framejet
