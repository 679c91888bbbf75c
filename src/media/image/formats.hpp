#pragma once

// What `open_image_file` chooses from, and what the formats share.

#include <vector>

#include "framejet/error.hpp"
#include "media/file_types.hpp"
#include "media/image/image_file.hpp"

namespace framejet {

std::unique_ptr<ImageFile> open_jpeg(std::string_view content);
std::unique_ptr<ImageFile> open_png(std::string_view content);
std::unique_ptr<ImageFile> open_tiff(std::string_view content);
std::unique_ptr<ImageFile> open_webp(std::string_view content);
/// For HEIC and AVIF.
std::unique_ptr<ImageFile> open_heif(ImageType type, std::string_view content);
/// For PBM, PGM and PPM.
std::unique_ptr<ImageFile> open_pnm(std::string_view content);

/// Each part is one whole picture that FFmpeg decodes.
std::unique_ptr<ImageFile> open_with_ffmpeg(ImageType type, std::vector<std::string_view> parts,
                                            Orientation orientation = Orientation::kUpright);
/// `demuxer` is FFmpeg's name for it.
std::unique_ptr<ImageFile> open_animation(ImageType type, const char* demuxer,
                                          std::string_view content,
                                          Orientation orientation = Orientation::kUpright);

SourceError truncated_image_error(ImageType type);
/// `cause` is in the library's words, and may be empty.
SourceError undecodable_image_error(ImageType type, std::string_view cause);

/// Converts a frame of 4 bytes a pixel in place. Each byte is 255 where there is none of its ink.
void inverted_cmyk_to_rgb(AVFrame& frame);

}  // namespace framejet
