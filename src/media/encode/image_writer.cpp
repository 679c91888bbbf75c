extern "C" {
#include <libavutil/opt.h>
}

#include "framejet/error.hpp"
#include "media/encode/writer.hpp"
#include "media/file_types.hpp"
#include "media/pixels/render.hpp"

namespace framejet {
namespace {

constexpr int kFinestQuantiser = 2;  // The best JPEG quality in common use.

av::FramePtr draw_image(const Picture& picture, const Overlay& overlay, AVCodecID id) {
  // Full chroma keeps thin coloured lines sharp.
  const AVPixelFormat format = id == AV_CODEC_ID_PNG ? AV_PIX_FMT_RGB24 : AV_PIX_FMT_YUVJ444P;
  const Size size = picture.upright_size();
  av::FramePtr frame = av::make_frame(format, size.width, size.height);
  frame->color_range = AVCOL_RANGE_JPEG;
  frame->sample_aspect_ratio = upright_pixel_aspect(picture);
  const Canvas canvas = canvas_of(*frame);
  render(picture, canvas);
  overlay(canvas, {0, 0, static_cast<float>(size.width), static_cast<float>(size.height)});
  return frame;
}

std::string encode_image(const std::string& path, AVCodecID id, AVFrame& frame, int quantiser) {
  av::capture_log();
  const AVCodec* codec = avcodec_find_encoder(id);
  if (codec == nullptr) {
    throw OutputError("{}: this FFmpeg has no {} encoder", path, avcodec_get_name(id));
  }
  const av::CodecPtr encoder = av::make_codec(codec);
  encoder->width = frame.width;
  encoder->height = frame.height;
  encoder->pix_fmt = static_cast<AVPixelFormat>(frame.format);
  encoder->color_range = frame.color_range;
  encoder->sample_aspect_ratio = frame.sample_aspect_ratio;
  encoder->time_base = {1, 1};
  encoder->thread_count = 1;
  if (id == AV_CODEC_ID_PNG) {
    // PNG's "up" filter shrinks photographs, while higher compression levels barely do.
    encoder->compression_level = 2;
    av_opt_set(encoder->priv_data, "pred", "up", 0);
  } else {
    encoder->flags |= AV_CODEC_FLAG_QSCALE;
    encoder->global_quality = frame.quality = quantiser * FF_QP2LAMBDA;
  }

  const av::PacketPtr packet = av::make_packet();
  int status = avcodec_open2(encoder.get(), nullptr, nullptr);
  if (status >= 0) {
    status = avcodec_send_frame(encoder.get(), &frame);
  }
  if (status >= 0) {
    status = avcodec_receive_packet(encoder.get(), packet.get());
  }
  if (status < 0) {
    throw OutputError("{}: cannot encode {}x{} pixels: {}", path, frame.width, frame.height,
                      av::describe(status));
  }
  return {packet->data, packet->data + packet->size};
}

}  // namespace

bool can_write_image(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == "jpg" || extension == "jpeg" || extension == "png";
}

std::function<std::string()> draw_image_file(const std::string& path, const Picture& picture,
                                             const Overlay& overlay) {
  if (!can_write_image(path)) {
    throw OutputError("{}: an image's name must end in .jpg, .jpeg or .png", path);
  }
  const AVCodecID id = extension_of(path) == "png" ? AV_CODEC_ID_PNG : AV_CODEC_ID_MJPEG;
  return [path, id, frame = std::shared_ptr<AVFrame>(draw_image(picture, overlay, id))] {
    return encode_image(path, id, *frame, kFinestQuantiser);
  };
}

std::string encode_jpeg(const Picture& picture, const Overlay& overlay, int quantiser) {
  return encode_image("a JPEG", AV_CODEC_ID_MJPEG, *draw_image(picture, overlay, AV_CODEC_ID_MJPEG),
                      quantiser);
}

}  // namespace framejet
