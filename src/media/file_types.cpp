#include "media/file_types.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "base/text/strings.hpp"
#include "framejet/file_names.hpp"
#include "media/byte_order.hpp"

namespace framejet {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kHeifExtensions[] = {"avif", "avifs", "heic", "heics", "heif", "hif"};
constexpr std::string_view kOtherImageExtensions[] = {"apng", "bmp", "btf", "dib", "jfif", "jpe",
                                                      "jpeg", "jpg", "mpo", "pbm", "pgm",  "png",
                                                      "pnm",  "ppm", "tf8", "tif", "tiff", "webp"};
constexpr std::string_view kVideoExtensions[] = {
    "264", "265", "3g2",   "3gp",  "asf",  "avc",  "avi", "dav",  "divx", "dv",
    "f4v", "flv", "gif",   "h264", "h265", "hevc", "ivf", "m2p",  "m2t",  "m2ts",
    "m2v", "m4v", "mjpeg", "mjpg", "mkv",  "mov",  "mp4", "mpeg", "mpg",  "mts",
    "mxf", "nut", "ogv",   "ps",   "qt",   "ts",   "vob", "webm", "wmv",  "y4m"};

struct Signature {
  ImageType type;
  std::string_view bytes;
  std::size_t offset = 0;
};

constexpr Signature kSignatures[] = {
    {ImageType::kJpeg, "\xff\xd8\xff"},
    {ImageType::kPng, "\x89PNG"},
    {ImageType::kWebp, "WEBP", 8},
    {ImageType::kTiff, "II*\0"sv},
    {ImageType::kTiff, "MM\0*"sv},
    {ImageType::kTiff, "II+\0"sv},  // BigTIFF.
    {ImageType::kTiff, "MM\0+"sv},
    {ImageType::kGif, "GIF8"},
    {ImageType::kBmp, "BM"},
    {ImageType::kPnm, "P1"},
    {ImageType::kPnm, "P2"},
    {ImageType::kPnm, "P3"},
    {ImageType::kPnm, "P4"},
    {ImageType::kPnm, "P5"},
    {ImageType::kPnm, "P6"},
    {ImageType::kAvif, "ftypavi", 4},  // The brands avif and avis.
    {ImageType::kHeic, "ftyphei", 4},  // heic, heix, heim and heis.
    {ImageType::kHeic, "ftyphev", 4},  // The same brands for image sequences.
    {ImageType::kHeic, "ftypmif", 4},  // Generic HEIF brands, with any codec.
    {ImageType::kHeic, "ftypmsf", 4},
};

/// In the order of ImageType.
constexpr std::string_view kImageTypeNames[] = {"JPEG", "PNG", "BMP",  "WebP", "TIFF",
                                                "GIF",  "PNM", "HEIC", "AVIF"};

bool has_extension_in(std::span<const std::string_view> extensions, std::string_view path) {
  return std::ranges::count(extensions, extension_of(path)) > 0;
}

/// A top-level box, chunk or element of a container.
struct Chunk {
  std::uint64_t bytes = 0;  ///< The size including the header, or 0 if unknown.
  bool essential = true;    ///< False for MP4 boxes that may really be a vendor's trailer.
};

constexpr std::size_t kChunkHeaderBytes = 16;

Chunk mp4_chunk(std::string_view header) {
  const std::string_view type = header.substr(4, 4);
  const std::uint64_t bytes = big_endian(header.substr(0, 4));
  return {.bytes = bytes == 1 ? big_endian(header.substr(8, 8)) : bytes,
          .essential = type == "mdat" || type == "moov" || type == "moof"};
}

Chunk riff_chunk(std::string_view header) {
  const std::uint64_t bytes = little_endian(header.substr(4, 4));
  const bool told = header.starts_with("RIFF") && bytes != 0xffffffff;
  return {.bytes = told ? 8 + bytes : 0};
}

Chunk matroska_chunk(std::string_view header) {
  if (!header.starts_with("\x1a\x45\xdf\xa3") && !header.starts_with("\x18\x53\x80\x67")) {
    return {};
  }
  // An EBML size's leading zeros give its length. A value of all ones means "unknown".
  const int length = std::min(std::countl_zero(static_cast<unsigned char>(header[4])) + 1, 8);
  const std::uint64_t ones = (std::uint64_t{1} << 7 * length) - 1;
  const std::uint64_t bytes = big_endian(header.substr(4, length)) & ones;
  return {.bytes = bytes == ones ? 0 : 4 + length + bytes};
}

/// True if the GIF ends inside a block. A missing trailer byte is tolerated.
bool is_truncated_gif(std::string_view content) {
  const auto byte = [&](std::size_t at) { return big_endian(bytes_at(content, at, 1)); };
  const auto palette_bytes = [&](std::size_t flags) {
    return (byte(flags) & 0x80) != 0 ? 6 << (byte(flags) & 7) : 0;
  };
  std::size_t at = 13 + palette_bytes(10);
  while (byte(at) == '!' || byte(at) == ',') {  // An extension, or an image.
    at += byte(at) == '!' ? 2 : 11 + palette_bytes(at + 9);
    while (byte(at) != 0) {
      at += 1 + byte(at);
    }
    ++at;
  }
  return at > content.size();
}

}  // namespace

std::string extension_of(std::string_view path) {
  const std::size_t dot = path.find_last_of("./");
  return dot != std::string_view::npos && path[dot] == '.' ? ascii_lower(path.substr(dot + 1)) : "";
}

bool has_image_extension(std::string_view path) {
  return has_extension_in(kOtherImageExtensions, path) || has_heif_extension(path);
}

bool has_heif_extension(std::string_view path) { return has_extension_in(kHeifExtensions, path); }
bool has_video_extension(std::string_view path) { return has_extension_in(kVideoExtensions, path); }

std::string_view image_type_name(ImageType type) { return kImageTypeNames[static_cast<int>(type)]; }

std::optional<ImageType> image_type(std::string_view start) {
  for (const Signature& signature : kSignatures) {
    if (bytes_at(start, signature.offset).starts_with(signature.bytes)) {
      return signature.type;
    }
  }
  return std::nullopt;
}

bool is_truncated_container(const ReadAt& read_at, std::int64_t file_bytes) {
  std::string header = read_at(0, kChunkHeaderBytes);
  if (header.size() < kChunkHeaderBytes) {
    return false;
  }
  const std::string_view box = std::string_view(header).substr(4, 4);
  const bool is_mp4 = box == "ftyp" || box == "moov" || box == "mdat" || box == "wide";
  const auto parse = is_mp4 ? mp4_chunk : header.starts_with("RIFF") ? riff_chunk : matroska_chunk;

  bool has_fragments = false;
  bool awaits_data = false;  // An MP4 fragment is a `moof` and then an `mdat`.
  for (std::int64_t at = 0; !header.empty(); header = read_at(at, kChunkHeaderBytes)) {
    constexpr std::size_t kSizeAndTypeBytes = 8;
    if (header.size() < kSizeAndTypeBytes) {
      return has_fragments;
    }
    header.resize(kChunkHeaderBytes);
    const Chunk chunk = parse(header);
    if (chunk.bytes == 0) {
      return false;
    }
    awaits_data = is_mp4 && header.substr(4, 4) == "moof";
    has_fragments = has_fragments || awaits_data;
    if (chunk.bytes > static_cast<std::uint64_t>(file_bytes - at)) {
      return chunk.essential;
    }
    at += static_cast<std::int64_t>(chunk.bytes);
  }
  return awaits_data;
}

bool is_truncated_image(ImageType type, std::string_view content) {
  switch (type) {
    case ImageType::kHeic:
    case ImageType::kAvif:
      return is_truncated_container(
          [&](std::int64_t at, std::size_t count) {
            return std::string(bytes_at(content, at, count));
          },
          std::ssize(content));
    case ImageType::kPng:
      return content.rfind("IEND") == std::string_view::npos;
    case ImageType::kGif:
      return is_truncated_gif(content);
    case ImageType::kBmp:
      return little_endian(content.substr(2, 4)) > content.size();
    case ImageType::kWebp:
      return riff_chunk(content).bytes > content.size();
    default:
      return false;
  }
}

bool is_video_name(std::string_view path) { return has_video_extension(path); }

}  // namespace framejet
