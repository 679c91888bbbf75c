#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace framejet {

/// In lower case, without the dot.
std::string extension_of(std::string_view path);
bool has_image_extension(std::string_view path);
bool has_heif_extension(std::string_view path);
bool has_video_extension(std::string_view path);

enum class ImageType { kJpeg, kPng, kBmp, kWebp, kTiff, kGif, kPnm, kHeic, kAvif };

/// For messages.
std::string_view image_type_name(ImageType type);

/// Enough of a file's start to tell its type.
inline constexpr std::size_t kSignatureBytes = 16;

/// By content, since downloaded images often have the wrong extension.
std::optional<ImageType> image_type(std::string_view start);

/// Gives up to `count` bytes at an offset.
using ReadAt = std::function<std::string(std::int64_t offset, std::size_t count)>;

// FFmpeg takes the end of a cut file for its proper end. These
// compare a file with what its own framing promises.

/// Knows MP4, QuickTime, Matroska, WebM and AVI. Other formats promise nothing.
bool is_truncated_container(const ReadAt& read_at, std::int64_t file_bytes);
/// Knows PNG, GIF, BMP, WebP, HEIC and AVIF. Only decoding tells for the others.
bool is_truncated_image(ImageType type, std::string_view content);

}  // namespace framejet
