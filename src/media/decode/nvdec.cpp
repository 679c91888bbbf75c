#include "media/decode/nvdec.hpp"

#include <fmt/core.h>

#include "base/library.hpp"
#include "framejet/error.hpp"
#include "media/reader.hpp"

// These definitions stop hwcontext_cuda.h from including the CUDA toolkit's cuda.h.
#define CUDA_VERSION 12000
using CUcontext = CUctx_st*;
using CUstream = CUstream_st*;

extern "C" {
#include <libavutil/hwcontext.h>
#include <libavutil/hwcontext_cuda.h>
}

namespace framejet {
namespace {

/// The default decoder may lack CUDA support: for AV1 it is libdav1d.
const AVCodec* find_cuda_decoder(AVCodecID id) {
  void* position = nullptr;
  while (const AVCodec* codec = av_codec_iterate(&position)) {
    // Wrappers such as h264_cuvid do their own parsing, and drop side data and errors.
    if (codec->id != id || av_codec_is_decoder(codec) == 0 || codec->wrapper_name != nullptr) {
      continue;
    }
    for (int i = 0; const AVCodecHWConfig* config = avcodec_get_hw_config(codec, i); ++i) {
      if (config->pix_fmt == AV_PIX_FMT_CUDA) {
        return codec;
      }
    }
  }
  return nullptr;
}

std::string describe_refusal(const AVCodecContext& decoder) noexcept {
  try {
    const char* format = av_get_pix_fmt_name(decoder.sw_pix_fmt);
    const std::string logged = av::take_logged_error();
    return fmt::format("NVDEC does not take {} {} at {}x{}{}", avcodec_get_name(decoder.codec_id),
                       format != nullptr ? format : "video", decoder.width, decoder.height,
                       logged.empty() ? "" : " (" + logged + ")");
  } catch (const std::bad_alloc&) {
    return "out of memory";  // Fits the small-string buffer, so it does not allocate.
  }
}

}  // namespace

int count_hardware_decoders(const cuda::Gpu& gpu) {
  struct Capabilities {  // CUVIDDECODECAPS.
    int codec = 4;       // cudaVideoCodec_H264
    int chroma = 1;      // cudaVideoChromaFormat_420
    unsigned bit_depth_and_reserved[4]{};
    unsigned char is_supported = 0;
    unsigned char decoders = 0;
    unsigned char rest[62]{};
  } capabilities;
  try {
    int (*ask)(Capabilities*) = nullptr;
    const std::string names[] = {"libnvcuvid.so.1"};
    Library::open("NVDEC", names, "install NVIDIA's driver").bind(ask, "cuvidGetDecoderCaps");
    const cuda::NoGraphCapture no_capture;
    const cuda::ContextScope current(gpu);
    return ask(&capabilities) == 0 && capabilities.is_supported != 0 ? capabilities.decoders : 0;
  } catch (const DeviceError&) {
    return 0;  // The readers report the missing library themselves.
  }
}

av::BufferPtr share_with_ffmpeg(const cuda::Stream& stream) {
  av::BufferPtr device(av_hwdevice_ctx_alloc(AV_HWDEVICE_TYPE_CUDA));
  if (!device) {
    return nullptr;
  }
  auto* shared =
      static_cast<AVCUDADeviceContext*>(reinterpret_cast<AVHWDeviceContext*>(device->data)->hwctx);
  shared->cuda_ctx = stream.gpu()->context();
  shared->stream = stream.get();
  return av_hwdevice_ctx_init(device.get()) < 0 ? nullptr : std::move(device);
}

av::CodecPtr Nvdec::make_decoder(AVCodecID id) {
  if (id == AV_CODEC_ID_MJPEG) {
    refusal_ = "FFmpeg's NVDEC path would reduce any JPEG's colour to 4:2:0";
    return nullptr;
  }
  const AVCodec* codec = find_cuda_decoder(id);
  if (codec == nullptr) {
    refusal_ = fmt::format("this FFmpeg has no NVDEC path for {}", avcodec_get_name(id));
    return nullptr;
  }
  av::take_logged_error();
  av::BufferPtr device = share_with_ffmpeg(stream_);
  if (!device) {
    refusal_ = fmt::format("FFmpeg cannot use the NVIDIA driver ({})", av::take_logged_error());
    return nullptr;
  }

  av::CodecPtr decoder = av::make_codec(codec);
  decoder->hw_device_ctx = device.release();
  decoder->opaque = this;
  decoder->get_format = choose_format;
  decoder->thread_count = 1;  // More threads would only hold more surfaces.
  // Up to FFmpeg 5.1 a frame is an NVDEC surface; from 6.0 it is a copy unless this flag is set.
  // The flag is safe here: FFmpeg allots five spare surfaces, and SurfacePool holds at most two.
#ifdef AV_HWACCEL_FLAG_UNSAFE_OUTPUT
  decoder->hwaccel_flags |= AV_HWACCEL_FLAG_UNSAFE_OUTPUT;
#endif
  return decoder;
}

void Nvdec::hold_format(const AVCodecContext& decoder) {
  AVBufferRef* present = decoder.hw_frames_ctx;
  if (present != nullptr && (!format_ || format_->data != present->data)) {
    former_format_ = std::exchange(format_, av::BufferPtr(av::allocated(av_buffer_ref(present))));
  }
}

/// The get_format callback. FFmpeg calls it at each format change, and again without CUDA among the
/// offers if NVDEC refuses.
AVPixelFormat Nvdec::choose_format(AVCodecContext* decoder, const AVPixelFormat* offers) noexcept {
  std::string& refusal = static_cast<Nvdec*>(decoder->opaque)->refusal_;
  if (!refusal.empty()) {
    return AV_PIX_FMT_NONE;  // Already refused, but H.264 asks again for each slice.
  }
  // Refuse odd sizes, for which FFmpeg looks for the chroma plane in the wrong row.
  const bool is_even = decoder->coded_width % 2 == 0 && decoder->coded_height % 2 == 0;
  for (; *offers != AV_PIX_FMT_NONE && is_even; ++offers) {
    if (*offers == AV_PIX_FMT_CUDA) {
      return AV_PIX_FMT_CUDA;
    }
  }
  // Refuse software formats too: this decoder has only one thread, AV1's has no software path,
  // and FFmpeg 5.1's HEVC decoder crashes if it leaves the hardware mid-stream.
  refusal = describe_refusal(*decoder);
  return AV_PIX_FMT_NONE;
}

}  // namespace framejet
