#include "media/image/image_file.hpp"

#include "media/image/formats.hpp"

namespace framejet {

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

}  // namespace framejet
