#include "media/file_types.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "core/strings.hpp"

namespace framejet {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kImageExtensions[] = {"bmp", "jfif", "jpe", "jpeg", "jpg",  "pbm", "pgm",
                                                 "png", "pnm",  "ppm", "tif",  "tiff", "webp"};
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
    {ImageType::kGif, "GIF8"},
    {ImageType::kBmp, "BM"},
    {ImageType::kPbm, "P1"},
    {ImageType::kPbm, "P4"},
    {ImageType::kPgm, "P2"},
    {ImageType::kPgm, "P5"},
    {ImageType::kPpm, "P3"},
    {ImageType::kPpm, "P6"},
};

bool has_extension_in(std::span<const std::string_view> extensions, std::string_view path) {
  return std::find(extensions.begin(), extensions.end(), extension_of(path)) != extensions.end();
}

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) {
    value = value << 8 | static_cast<unsigned char>(byte);
  }
  return value;
}

std::uint64_t little_endian(std::string_view bytes) {
  return big_endian(std::string(bytes.rbegin(), bytes.rend()));
}

/// One outermost piece of a container.
struct Chunk {
  std::uint64_t bytes = 0;  ///< With its header. 0 if it does not tell.
  bool essential = true;    ///< False for what may be a maker's trailer that only looks like one.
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
  // A size has as many bytes as it has leading bits up to the first 1. All ones mean "unknown".
  const int length = std::min(std::countl_zero(static_cast<unsigned char>(header[4])) + 1, 8);
  const std::uint64_t ones = (std::uint64_t{1} << 7 * length) - 1;
  const std::uint64_t bytes = big_endian(header.substr(4, length)) & ones;
  return {.bytes = bytes == ones ? 0 : 4 + length + bytes};
}

bool is_cut_jpeg(std::string_view content) {
  // The segments before the first scan are skipped, as they may hold a whole thumbnail.
  std::size_t at = 2;
  while (at + 4 <= content.size() && content[at] == '\xff' && content[at + 1] != '\xda') {
    at += content[at + 1] == '\xff' ? 1 : 2 + big_endian(content.substr(at + 2, 2));
  }
  const std::size_t end = content.rfind("\xff\xd9");
  return end == std::string_view::npos || end < at;
}

}  // namespace

std::string extension_of(std::string_view path) {
  const std::size_t dot = path.find_last_of("./");
  return dot != std::string_view::npos && path[dot] == '.' ? ascii_lower(path.substr(dot + 1)) : "";
}

bool has_image_extension(std::string_view path) { return has_extension_in(kImageExtensions, path); }
bool has_video_extension(std::string_view path) { return has_extension_in(kVideoExtensions, path); }

std::optional<ImageType> image_type(std::string_view start) {
  for (const Signature& signature : kSignatures) {
    if (start.substr(std::min(signature.offset, start.size())).starts_with(signature.bytes)) {
      return signature.type;
    }
  }
  return std::nullopt;
}

bool is_cut_container(const ReadAt& read_at, std::int64_t file_bytes) {
  std::string header = read_at(0, kChunkHeaderBytes);
  if (header.size() < kChunkHeaderBytes) {
    return false;
  }
  const std::string_view box = std::string_view(header).substr(4, 4);
  const bool is_mp4 = box == "ftyp" || box == "moov" || box == "mdat" || box == "wide";
  const auto parse = is_mp4 ? mp4_chunk : header.starts_with("RIFF") ? riff_chunk : matroska_chunk;

  for (std::int64_t at = 0; header.size() == kChunkHeaderBytes;
       header = read_at(at, kChunkHeaderBytes)) {
    const Chunk chunk = parse(header);
    if (chunk.bytes == 0) {
      return false;
    }
    if (chunk.bytes > static_cast<std::uint64_t>(file_bytes - at)) {
      return chunk.essential;
    }
    at += static_cast<std::int64_t>(chunk.bytes);
  }
  return false;
}

bool is_cut_image(ImageType type, std::string_view content) {
  switch (type) {
    case ImageType::kJpeg:
      return is_cut_jpeg(content);
    case ImageType::kPng:
      return content.rfind("IEND") == std::string_view::npos;
    case ImageType::kBmp:
      return little_endian(content.substr(2, 4)) > content.size();
    case ImageType::kWebp:
      return riff_chunk(content).bytes > content.size();
    default:
      return false;
  }
}

}  // namespace framejet
