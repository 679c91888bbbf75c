#pragma once

// RAII wrappers for FFmpeg's C API.

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "cuda/stream.hpp"

namespace framejet::av {

/// Calls an FFmpeg function that may open or close NVDEC or NVENC. Both synchronise the whole CUDA
/// context, which would break a CUDA graph capture in progress.
template <typename Function, typename... Arguments>
auto codec_call(Function function, Arguments... arguments) {
  const cuda::NoGraphCapture no_capture;
  return function(arguments...);
}

/// A deleter for C objects, whose free function takes either the pointer or its address.
template <auto kFree>
struct Free {
  template <typename Raw>
  void operator()(Raw* raw) const {
    if constexpr (std::is_invocable_v<decltype(kFree), Raw*>) {
      kFree(raw);
    } else {
      codec_call(kFree, &raw);  // Freeing a context or its last frame may close a hardware codec.
    }
  }
};

using BufferPtr = std::unique_ptr<AVBufferRef, Free<av_buffer_unref>>;
using CodecPtr = std::unique_ptr<AVCodecContext, Free<avcodec_free_context>>;
using FramePtr = std::unique_ptr<AVFrame, Free<av_frame_free>>;
using InputPtr = std::unique_ptr<AVFormatContext, Free<avformat_close_input>>;
using OutputPtr = std::unique_ptr<AVFormatContext, Free<avformat_free_context>>;
using PacketPtr = std::unique_ptr<AVPacket, Free<av_packet_free>>;
using ParametersPtr = std::unique_ptr<AVCodecParameters, Free<avcodec_parameters_free>>;
using ScalerPtr = std::unique_ptr<SwsContext, Free<sws_freeContext>>;

/// Throws std::bad_alloc if an allocating call returned null.
template <typename Raw>
Raw* allocated(Raw* raw) {
  if (raw == nullptr) {
    throw std::bad_alloc();
  }
  return raw;
}

inline FramePtr make_frame() { return FramePtr(allocated(av_frame_alloc())); }
inline PacketPtr make_packet() { return PacketPtr(allocated(av_packet_alloc())); }
/// Also allocates the pixels, uninitialised.
FramePtr make_frame(AVPixelFormat format, int width, int height);

/// Owns an AVDictionary of options.
class Options {
 public:
  Options() = default;
  Options(std::initializer_list<std::pair<const char*, const char*>> entries);
  Options(const Options&) = delete;
  Options& operator=(const Options&) = delete;
  ~Options() { av_dict_free(&dictionary_); }

  AVDictionary** address() { return &dictionary_; }

 private:
  AVDictionary* dictionary_ = nullptr;
};

/// Returns FFmpeg's message for an error code.
std::string describe(int status);

/// Redirects FFmpeg's log to our debug log. Call it before any other use of FFmpeg.
void capture_log();
/// Returns and clears the first error that FFmpeg logged on this thread, which is often more
/// specific than the error code.
std::string take_logged_error();

// These functions hide differences between FFmpeg's versions.

std::int64_t frame_duration(const AVFrame& frame);
/// Makes the decoder copy an integer tag from each packet to its frame. Call before opening.
void enable_tags(AVCodecContext& decoder);
void tag_packet(AVCodecContext& decoder, AVPacket& packet, std::int64_t tag);
std::int64_t tag_of(const AVFrame& frame);
/// Returns the 3x3 display matrix, or null.
const std::int32_t* display_matrix(const AVStream& stream);
const std::int32_t* display_matrix(const AVFrame& frame);

}  // namespace framejet::av
