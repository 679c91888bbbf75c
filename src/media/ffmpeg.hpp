#pragma once

// FFmpeg's C interface, with owners for its objects. The headers that other folders use do not
// include this one.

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

/// Makes a call to FFmpeg that may open or close a hardware codec.
template <typename Function, typename... Arguments>
auto codec_call(Function function, Arguments... arguments) {
  const cuda::NoGraphCapture no_capture;
  return function(arguments...);
}

/// Most of FFmpeg's destructors take the pointer's address; a few take the pointer.
template <auto kFree>
struct Free {
  template <typename Raw>
  void operator()(Raw* raw) const {
    if constexpr (std::is_invocable_v<decltype(kFree), Raw*>) {
      kFree(raw);
    } else {
      codec_call(kFree, &raw);  // A codec closes with its context, or with its last frame.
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

/// For calls that fail only for lack of memory.
template <typename Raw>
Raw* allocated(Raw* raw) {
  if (raw == nullptr) {
    throw std::bad_alloc();
  }
  return raw;
}

inline FramePtr make_frame() { return FramePtr(allocated(av_frame_alloc())); }
inline PacketPtr make_packet() { return PacketPtr(allocated(av_packet_alloc())); }
/// With pixels, which are not cleared.
FramePtr make_frame(AVPixelFormat format, int width, int height);

/// Named settings for a call that takes an AVDictionary.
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

/// The words for a negative status.
std::string describe(int status);

/// Sends FFmpeg's messages to our debug log from now on. Call it before any other use of FFmpeg.
void capture_log();
/// The first error that FFmpeg logged on this thread since the last call, or empty. It often tells
/// more than the status does.
std::string take_logged_error();

// What differs between FFmpeg's versions.

std::int64_t frame_duration(const AVFrame& frame);
/// Lets a decoder that is yet to be opened carry a number from each packet to its frame.
void enable_tags(AVCodecContext& decoder);
void tag_packet(AVCodecContext& decoder, AVPacket& packet, std::int64_t tag);
std::int64_t tag_of(const AVFrame& frame);
/// Nine values, or null.
const std::int32_t* display_matrix(const AVStream& stream);
const std::int32_t* display_matrix(const AVFrame& frame);

}  // namespace framejet::av
