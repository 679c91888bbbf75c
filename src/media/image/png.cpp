// FFmpeg decodes PNG pixels but ignores the EXIF chunk, so that is read here.

#include "media/byte_order.hpp"
#include "media/image/exif.hpp"
#include "media/image/formats.hpp"

namespace framejet {
namespace {

constexpr std::size_t kPngChecksumBytes = 4;

std::optional<std::string_view> find_png_chunk(std::string_view content, std::string_view type) {
  constexpr std::size_t kSignature = 8;
  constexpr std::size_t kFraming = 8 + kPngChecksumBytes;  // The length and the type come first.
  for (std::string_view rest = bytes_at(content, kSignature); rest.size() >= kFraming;) {
    const std::uint64_t length = big_endian(rest.substr(0, 4));
    if (rest.substr(4, 4) == type) {
      return rest.substr(8, length);
    }
    rest = rest.substr(4, 4) == "IEND" ? "" : bytes_at(rest, kFraming + length);
  }
  return std::nullopt;
}

}  // namespace

std::unique_ptr<ImageFile> open_png(std::string_view content) {
  const Orientation orientation = exif_orientation(find_png_chunk(content, "eXIf").value_or(""));
  if (big_endian(find_png_chunk(content, "acTL").value_or("").substr(0, 4)) > 1) {
    return open_animation(ImageType::kPng, "apng", content, orientation);
  }
  std::vector<std::string_view> parts;  // The file may be several concatenated PNGs.
  while (image_type(content) == ImageType::kPng) {
    const std::optional<std::string_view> end = find_png_chunk(content, "IEND");
    parts.push_back(end ? content.substr(0, end->data() + kPngChecksumBytes - content.data())
                        : content);
    content.remove_prefix(parts.back().size());
  }
  return open_with_ffmpeg(ImageType::kPng, std::move(parts), orientation);
}

}  // namespace framejet
