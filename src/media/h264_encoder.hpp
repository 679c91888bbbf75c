#pragma once

#include "cuda/stream.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// Timestamps of 24, 25, 30 and 60 frames a second, their 1000/1001 kin, and whole milliseconds are
/// all whole numbers of these ticks.
inline constexpr AVRational kEncoderTick{1, 120000};

struct H264Format {
  const AVFrame* like = nullptr;  ///< Gives the size, colour tags and pixel aspect.
  AVRational rate{};              ///< The usual one. Frames keep their own timestamps.
  bool global_header = false;
};

/// The first that opens of NVENC (given a stream, which must outlive it), x264 and any other, or
/// null. Packets come in the order of their frames.
av::CodecPtr open_h264_encoder(const H264Format& format, const cuda::Stream* stream);

}  // namespace framejet
