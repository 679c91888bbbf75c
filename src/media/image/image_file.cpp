#include "media/image/image_file.hpp"

#include "media/image/formats.hpp"

namespace framejet {
namespace {

/// Returns the start of the input if it is still buffered. A pipe cannot seek back to read it.
std::string_view buffered_start(AVIOContext& input) {
  if (input.pos == 0) {
    avio_r8(&input);
    avio_seek(&input, 0, SEEK_SET);
  }
  const std::string_view buffered = av::as_view(input.buffer, input.buf_end - input.buffer);
  return input.pos == std::ssize(buffered) ? buffered : std::string_view();
}

bool ffmpeg_misreads(std::string_view start) {
  const std::optional<ImageType> type = image_type(start);
  const auto has_chunk = [&](std::string_view name) { return start.find(name) != start.npos; };
  return type == ImageType::kTiff || type == ImageType::kHeic || type == ImageType::kAvif ||
         (type == ImageType::kPng && has_chunk("eXIf")) ||
         (type == ImageType::kWebp && has_chunk("ANIM"));
}

}  // namespace

std::unique_ptr<ImageFile> open_image_file(std::string_view content) {
  if (content.empty()) {
    throw SourceError("the file is empty");
  }
  const std::optional<ImageType> type = image_type(content);
  if (!type) {
    throw SourceError("not a JPEG, PNG, HEIC, AVIF, WebP, TIFF, BMP, GIF or PNM image");
  }
  if (is_truncated_image(*type, content)) {
    throw truncated_image_error(*type);
  }
  switch (*type) {
    case ImageType::kJpeg:
      return open_jpeg(content);
    case ImageType::kPng:
      return open_png(content);
    case ImageType::kTiff:
      return open_tiff(content);
    case ImageType::kWebp:
      return open_webp(content);
    case ImageType::kHeic:
    case ImageType::kAvif:
      return open_heif(*type, content);
    case ImageType::kGif:
      return open_animation(*type, "gif", content);
    case ImageType::kBmp:
      return open_with_ffmpeg(*type, {content});
    default:
      return open_pnm(content);
  }
}

SourceError truncated_image_error(ImageType type) {
  return SourceError("the {} is cut short", image_type_name(type));
}

SourceError undecodable_image_error(ImageType type, std::string_view cause) {
  return SourceError("the {} cannot be decoded: {}", image_type_name(type),
                     cause.empty() ? "it is damaged, or of a rare kind" : cause);
}

void inverted_cmyk_to_rgb(AVFrame& frame) {
  for (std::ptrdiff_t y = 0; y < frame.height; ++y) {
    std::uint8_t* pixel = frame.data[0] + y * frame.linesize[0];
    for (int x = 0; x < frame.width; ++x, pixel += 4) {
      for (int channel = 0; channel < 3; ++channel) {
        pixel[channel] = (pixel[channel] * pixel[3] + 127) / 255;
      }
    }
  }
}

std::optional<std::string> read_streamed_image(AVIOContext& input,
                                               const std::function<void()>& on_progress) {
  if (!ffmpeg_misreads(buffered_start(input))) {
    return std::nullopt;
  }
  avio_seek(&input, 0, SEEK_SET);
  std::string content;
  unsigned char block[1 << 14];
  int status = 0;
  while ((status = avio_read(&input, block, sizeof block)) > 0) {
    on_progress();
    content.append(reinterpret_cast<const char*>(block), status);
    if (std::ssize(content) > kMaxImageFileBytes) {
      throw SourceError("the image is beyond the limit of {} bytes", kMaxImageFileBytes);
    }
  }
  if (status < 0 && status != AVERROR_EOF) {
    throw SourceError("{}", av::describe(status));
  }
  return content;
}

}  // namespace framejet
