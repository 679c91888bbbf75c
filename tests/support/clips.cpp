#include "support/clips.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/io/files.hpp"
#include "framejet/error.hpp"
#include "media/ffmpeg.hpp"
#include "media/file_types.hpp"
#include "media/pixels/downloader.hpp"

namespace framejet::test {
namespace {

constexpr int kCardBars = 8;

int must(int status, std::string_view action) {
  if (status < 0) {
    throw Error("cannot {}: {} ({})", action, av::describe(status), av::take_logged_error());
  }
  return status;
}

void parse_options(av::Options& options, const std::string& text) {
  must(av_dict_parse_string(options.address(), text.c_str(), "=", ":", 0), "parse options");
}

av::FramePtr convert(const AVFrame& from, AVPixelFormat format, AVColorSpace space, bool full) {
  av::FramePtr to = av::make_frame(format, from.width, from.height);
  // Point sampling repeats chroma, as Picture's formula does.
  const av::ScalerPtr scaler(av::allocated(sws_getContext(
      from.width, from.height, static_cast<AVPixelFormat>(from.format), from.width, from.height,
      format, SWS_POINT | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT, nullptr, nullptr, nullptr)));
  const int* matrix = sws_getCoefficients(space);
  sws_setColorspaceDetails(scaler.get(), matrix, full, matrix, full, 0, 1 << 16, 1 << 16);
  sws_scale(scaler.get(), from.data, from.linesize, 0, from.height, to->data, to->linesize);
  return to;
}

av::FramePtr paint_frame(const Clip& clip, const AVCodecContext& encoder, int index) {
  const av::FramePtr rgb = av::make_frame(AV_PIX_FMT_RGB24, clip.size.width, clip.size.height);
  for (int y = 0; y < clip.size.height; ++y) {
    for (int x = 0; x < clip.size.width; ++x) {
      const Rgb color = clip.paint(clip.size, x, y, clip.first_number + index);
      std::memcpy(rgb->data[0] + y * rgb->linesize[0] + 3 * x, color.data(), 3);
    }
  }
  av::FramePtr frame =
      convert(*rgb, encoder.pix_fmt, encoder.colorspace, encoder.color_range == AVCOL_RANGE_JPEG);
  frame->pts = clip.times_ms.empty() ? index : clip.times_ms.at(index);
  frame->quality = encoder.global_quality;
  frame->sample_aspect_ratio = encoder.sample_aspect_ratio;
  frame->color_range = encoder.color_range;
  frame->colorspace = encoder.colorspace;
  return frame;
}

av::CodecPtr open_encoder(const Clip& clip, bool global_header) {
  av::capture_log();
  const std::string name = clip.encoder.empty() ? "libx264" : clip.encoder;
  const AVCodec* codec = avcodec_find_encoder_by_name(name.c_str());
  if (codec == nullptr) {
    throw Error("this FFmpeg has no encoder {}", name);
  }
  const char* usual_format = name == "mjpeg" ? "yuvj420p" : name == "png" ? "rgb24" : "yuv420p";
  const std::string format = clip.pixel_format.empty() ? usual_format : clip.pixel_format;

  av::CodecPtr encoder(av::allocated(avcodec_alloc_context3(codec)));
  encoder->width = clip.size.width;
  encoder->height = clip.size.height;
  encoder->pix_fmt = av_get_pix_fmt(format.c_str());
  encoder->framerate = {clip.rate[0], clip.rate[1]};
  encoder->time_base = clip.times_ms.empty() ? av_inv_q(encoder->framerate) : AVRational{1, 1000};
  encoder->sample_aspect_ratio = {clip.pixel_aspect[0], clip.pixel_aspect[1]};
  encoder->thread_count = 1;
  if (!clip.color_space.empty()) {
    encoder->colorspace = static_cast<AVColorSpace>(
        must(av_color_space_from_name(clip.color_space.c_str()), "find the colour space"));
    encoder->color_range = AVCOL_RANGE_MPEG;
  }
  if (clip.full_range || format.starts_with("yuvj") || format.starts_with("gray")) {
    encoder->color_range = AVCOL_RANGE_JPEG;
  }
  if (global_header) {
    encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  }
  if (name == "mjpeg" || name.starts_with("mpeg")) {
    encoder->flags |= AV_CODEC_FLAG_QSCALE;
    encoder->global_quality = 2 * FF_QP2LAMBDA;
  }
  av::Options options;
  parse_options(options, name == "libx264" ? "preset=veryfast:crf=16" : "");
  if (name == "libx265") {
    av_dict_set(options.address(), "x265-params", "log-level=none:pools=1:frame-threads=1", 0);
  }
  parse_options(options, clip.encoder_options);
  must(avcodec_open2(encoder.get(), nullptr, options.address()), "open " + name);
  return encoder;
}

void encode(const Clip& clip, AVCodecContext& encoder, const std::function<void(AVPacket&)>& take) {
  const av::PacketPtr packet = av::make_packet();
  int count = 0;
  for (int index = 0; index <= clip.frames; ++index) {
    const av::FramePtr frame = index < clip.frames ? paint_frame(clip, encoder, index) : nullptr;
    must(avcodec_send_frame(&encoder, frame.get()), "encode");
    while (avcodec_receive_packet(&encoder, packet.get()) >= 0) {
      if (std::count(clip.ruined_packets.begin(), clip.ruined_packets.end(), count++) > 0) {
        // Keep the framing and the NAL type, so that the packet still reaches the decoder.
        std::fill(packet->data + 5, packet->data + packet->size, 0x02);
      }
      take(*packet);
    }
  }
}

void add_display_matrix(AVStream& stream, Orientation orientation) {
  // a, b, c and d of each orientation: (x, y) is shown at (a x + c y, b x + d y).
  constexpr int kTurns[8][4] = {{1, 0, 0, 1}, {-1, 0, 0, 1}, {-1, 0, 0, -1}, {1, 0, 0, -1},
                                {0, 1, 1, 0}, {0, 1, -1, 0}, {0, -1, -1, 0}, {0, -1, 1, 0}};
  constexpr int kOne = 1 << 16;
  const int* turn = kTurns[static_cast<int>(orientation) - 1];
  const std::int32_t matrix[9] = {
      turn[0] * kOne, turn[1] * kOne, 0, turn[2] * kOne, turn[3] * kOne, 0, 0, 0, 1 << 30};
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
  void* data = av::allocated(av_packet_side_data_new(&stream.codecpar->coded_side_data,
                                                     &stream.codecpar->nb_coded_side_data,
                                                     AV_PKT_DATA_DISPLAYMATRIX, sizeof matrix, 0))
                   ->data;
#else
  void* data =
      av::allocated(av_stream_new_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, sizeof matrix));
#endif
  std::memcpy(data, matrix, sizeof matrix);
}

std::string exif_segment(Orientation orientation) {
  using namespace std::string_literals;
  return "\xff\xe1\0\x22"s + "Exif\0\0MM\0*\0\0\0\x08"s + "\0\x01\x01\x12\0\x03\0\0\0\x01\0"s +
         static_cast<char>(orientation) + "\0\0\0\0\0\0"s;
}

}  // namespace

Rgb test_card(Size size, int x, int y, int frame) {
  if (y < size.height / 6) {
    const std::uint8_t level = (frame >> (x * kCardBars / size.width) & 1) != 0 ? 235 : 20;
    return {level, level, level};
  }
  const int wave = std::abs((x + y + 3 * frame) % 256 - 128);
  return {static_cast<std::uint8_t>(30 + 200 * x / size.width),
          static_cast<std::uint8_t>(30 + 200 * y / size.height),
          static_cast<std::uint8_t>(60 + wave)};
}

int card_number(const RgbImage& image) {
  int number = 0;
  for (int bar = 0; bar < kCardBars; ++bar) {
    const int x = (2 * bar + 1) * image.size.width / (2 * kCardBars);
    number |= (image.at(x, image.size.height / 12)[1] > 128 ? 1 : 0) << bar;
  }
  return number;
}

Difference difference(const RgbImage& a, const RgbImage& b) {
  if (a.size != b.size) {
    return {255, 255};
  }
  Difference found;
  for (std::size_t i = 0; i < a.pixels.size(); ++i) {
    for (int channel = 0; channel < 3; ++channel) {
      const int step = std::abs(a.pixels[i][channel] - b.pixels[i][channel]);
      found.largest = std::max(found.largest, step);
      found.mean += step;
    }
  }
  found.mean /= 3.0 * a.pixels.size();
  return found;
}

std::string write_clip(const std::string& path, const Clip& clip) {
  AVFormatContext* raw = nullptr;
  must(avformat_alloc_output_context2(&raw, nullptr, nullptr, ("a." + extension_of(path)).c_str()),
       "find the container");
  const av::OutputPtr output(raw);
  const av::CodecPtr encoder = open_encoder(clip, (raw->oformat->flags & AVFMT_GLOBALHEADER) != 0);
  AVStream& stream = *av::allocated(avformat_new_stream(raw, nullptr));
  must(avcodec_parameters_from_context(stream.codecpar, encoder.get()), "describe the stream");
  stream.time_base = encoder->time_base;
  stream.avg_frame_rate = encoder->framerate;
  stream.sample_aspect_ratio = encoder->sample_aspect_ratio;
  if (clip.orientation != Orientation::kUpright) {
    add_display_matrix(stream, clip.orientation);
  }

  av_freep(&raw->url);
  raw->url = av::allocated(av_strdup(("file:" + path).c_str()));
  must(avio_open(&raw->pb, raw->url, AVIO_FLAG_WRITE), "create " + path);
  const std::unique_ptr<AVIOContext, av::Free<avio_closep>> file(raw->pb);
  av::Options options;
  parse_options(options, clip.muxer_options);
  must(avformat_write_header(raw, options.address()), "begin " + path);
  encode(clip, *encoder, [&](AVPacket& packet) {
    packet.duration = av_rescale_q(1, av_inv_q(encoder->framerate), encoder->time_base);
    av_packet_rescale_ts(&packet, encoder->time_base, stream.time_base);
    must(av_interleaved_write_frame(raw, &packet), "write " + path);
  });
  must(av_write_trailer(raw), "finish " + path);
  return path;
}

std::string write_joined(const std::string& path, std::vector<Clip> parts) {
  std::string content;
  int frames = 0;
  for (Clip& part : parts) {
    part.first_number = std::exchange(frames, frames + part.frames);
    content += read_file(write_clip(path, part), 1 << 30);
  }
  write_file_atomically(path, content);
  return path;
}

std::string write_image(const std::string& path, Clip clip) {
  clip.frames = 1;
  if (const std::string extension = extension_of(path); clip.encoder.empty()) {
    clip.encoder = extension == "jpg" || extension == "jpeg" ? "mjpeg" : extension;
  }
  std::string content;
  encode(clip, *open_encoder(clip, false),
         [&](AVPacket& packet) { content.assign(packet.data, packet.data + packet.size); });
  if (clip.encoder == "mjpeg" && clip.orientation != Orientation::kUpright) {
    content.insert(2, exif_segment(clip.orientation));
  }
  write_file_atomically(path, content);
  return path;
}

std::string write_sound(const std::string& path) {
  using namespace std::string_literals;
  // A WAV header for 1,024 bytes of 8-bit mono at 8,000 Hz.
  write_file_atomically(path, "RIFF\x24\x04\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0"s +
                                  "\x40\x1f\0\0\x01\0\x08\0"s + "data\0\x04\0\0"s +
                                  std::string(1024, '\x80'));
  return path;
}

bool has_encoder(const std::string& name) {
  return avcodec_find_encoder_by_name(name.c_str()) != nullptr;
}

RgbImage to_rgb(const Picture& picture) {
  const auto sample = [&](const Component& part, int x, int y) -> float {
    const std::uint8_t* at = part.data + std::ptrdiff_t{y >> part.shift_y} * part.pitch_bytes +
                             (x >> part.shift_x) * part.step_bytes;
    std::uint16_t wide = 0;
    if (picture.sample_bytes == 2) {
      std::memcpy(&wide, at, 2);
    }
    return picture.sample_bytes == 2 ? wide : *at;
  };
  RgbImage image{picture.upright_size()};
  image.pixels.reserve(static_cast<std::size_t>(image.size.width) * image.size.height);
  for (int y = 0; y < image.size.height; ++y) {
    for (int x = 0; x < image.size.width; ++x) {
      const int left = image.size.width - 1 - x;
      const int up = image.size.height - 1 - y;
      const int stored[8][2] = {{x, y}, {left, y}, {left, up}, {x, up},
                                {y, x}, {y, left}, {up, left}, {up, x}};
      const int* at = stored[static_cast<int>(picture.orientation) - 1];
      const float first = sample(picture.components[0], at[0], at[1]);
      const float second = sample(picture.components[1], at[0], at[1]);
      const float third = sample(picture.components[2], at[0], at[1]);
      Rgb& color = image.pixels.emplace_back();
      for (int i = 0; i < 3; ++i) {
        const auto& row = picture.to_rgb[i];
        const float value = row[0] * first + row[1] * second + row[2] * third + row[3];
        color[i] = static_cast<std::uint8_t>(std::lrint(std::clamp(value, 0.0F, 255.0F)));
      }
    }
  }
  return image;
}

RgbImage to_rgb(const Frame& frame, const std::shared_ptr<cuda::Gpu>& gpu) {
  return to_rgb(Downloader(gpu).fetch(frame));
}

RgbImage ffmpeg_rgb(const std::string& path) {
  AVFormatContext* raw = nullptr;
  must(avformat_open_input(&raw, path.c_str(), nullptr, nullptr), "open " + path);
  const av::InputPtr input(raw);
  must(avformat_find_stream_info(raw, nullptr), "study " + path);
  const AVCodecParameters* stream = raw->streams[0]->codecpar;
  const av::CodecPtr decoder(avcodec_alloc_context3(avcodec_find_decoder(stream->codec_id)));
  must(avcodec_parameters_to_context(decoder.get(), stream), "set up a decoder");
  must(avcodec_open2(decoder.get(), nullptr, nullptr), "open a decoder");
  const av::FramePtr frame = av::make_frame();
  while (avcodec_receive_frame(decoder.get(), frame.get()) < 0) {
    const av::PacketPtr packet = av::make_packet();
    // At the end of the file the packet stays empty, which drains the decoder.
    av_read_frame(raw, packet.get());
    must(avcodec_send_packet(decoder.get(), packet.get()), "decode " + path);
  }
  const bool is_gray = av_pix_fmt_desc_get(decoder->pix_fmt)->nb_components < 3;
  const av::FramePtr rgb = convert(*frame, AV_PIX_FMT_RGB24, frame->colorspace,
                                   is_gray || frame->color_range == AVCOL_RANGE_JPEG);
  RgbImage image{{rgb->width, rgb->height}};
  for (int y = 0; y < rgb->height; ++y) {
    const auto* row = reinterpret_cast<const Rgb*>(rgb->data[0] + y * rgb->linesize[0]);
    image.pixels.insert(image.pixels.end(), row, row + rgb->width);
  }
  return image;
}

std::vector<Frame> read_all(const std::string& path, const ReadOptions& options) {
  const std::unique_ptr<Reader> reader = open_reader(find_sources(path).at(0), options);
  std::vector<Frame> frames;
  while (std::optional<Frame> frame = reader->read()) {
    frames.push_back(std::move(*frame));
  }
  return frames;
}

}  // namespace framejet::test
