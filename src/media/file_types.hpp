#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace framejet {

/// Returns the extension in lower case, without the dot.
std::string extension_of(std::string_view path);
bool has_image_extension(std::string_view path);
bool has_heif_extension(std::string_view path);
bool has_video_extension(std::string_view path);

enum class ImageType { kJpeg, kPng, kBmp, kWebp, kTiff, kGif, kPnm, kHeic, kAvif };

std::string_view image_type_name(ImageType type);

/// How many leading bytes `image_type` needs.
inline constexpr std::size_t kSignatureBytes = 16;

/// Detects the format by its magic bytes, since downloaded images often have a wrong extension.
std::optional<ImageType> image_type(std::string_view start);

using ReadAt = std::function<std::string(std::int64_t offset, std::size_t count)>;

// FFmpeg treats a truncated file as complete. These functions compare the file's length with the
// sizes in its headers.

/// Checks MP4, QuickTime, Matroska, WebM and AVI. Returns false for other formats.
bool is_truncated_container(const ReadAt& read_at, std::int64_t file_bytes);
/// Checks PNG, GIF, BMP, WebP, HEIC and AVIF. For other formats, only decoding can tell.
bool is_truncated_image(ImageType type, std::string_view content);

}  // namespace framejet
