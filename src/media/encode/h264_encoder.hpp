#pragma once

#include <cmath>
#include <functional>

#include "cuda/stream.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// Timestamps of 24, 25, 30 and 60 frames a second, their 1000/1001 kin, and whole milliseconds are
/// all whole numbers of these ticks.
inline constexpr AVRational kEncoderTick{1, 120000};

inline std::int64_t to_encoder_ticks(double seconds) {
  return std::llround(seconds / av_q2d(kEncoderTick));
}

struct H264Format {
  const AVFrame* like = nullptr;  ///< Gives the size, colour tags and pixel aspect.
  AVRational rate{};              ///< The usual one. Frames keep their own timestamps.
  bool global_header = false;
  /// Each frame then comes out at once, and a viewer can join every second.
  bool is_watched_live = false;
  /// Each frame then comes out at once too, so that a killed process loses none in the encoder.
  bool is_recorded_live = false;
};

/// The first that opens of NVENC (given a stream, which must outlive it), x264 and any other, or
/// null. Packets come in the order of their frames.
av::CodecPtr open_h264_encoder(const H264Format& format, const cuda::Stream* stream);

/// Gives the encoder a frame, or null at the end, and `take` each packet that is then ready.
/// Returns FFmpeg's status.
int encode(AVCodecContext& encoder, const AVFrame* frame,
           const std::function<void(AVPacket&)>& take);

}  // namespace framejet
