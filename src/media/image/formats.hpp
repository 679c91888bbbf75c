#pragma once

// The decoders that `open_image_file` chooses from, and their shared helpers.

#include <vector>

#include "framejet/error.hpp"
#include "media/file_types.hpp"
#include "media/image/image_file.hpp"

namespace framejet {

std::unique_ptr<ImageFile> open_jpeg(std::string_view content);
std::unique_ptr<ImageFile> open_png(std::string_view content);
std::unique_ptr<ImageFile> open_tiff(std::string_view content);
std::unique_ptr<ImageFile> open_webp(std::string_view content);
std::unique_ptr<ImageFile> open_heif(ImageType type, std::string_view content);
std::unique_ptr<ImageFile> open_pnm(std::string_view content);

/// Each of `parts` is one complete encoded picture.
std::unique_ptr<ImageFile> open_with_ffmpeg(ImageType type, std::vector<std::string_view> parts,
                                            Orientation orientation = Orientation::kUpright);
/// `demuxer` is the name of an FFmpeg input format.
std::unique_ptr<ImageFile> open_animation(ImageType type, const char* demuxer,
                                          std::string_view content,
                                          Orientation orientation = Orientation::kUpright);

SourceError truncated_image_error(ImageType type);
/// `cause` is the library's message, and may be empty.
SourceError undecodable_image_error(ImageType type, std::string_view cause);

/// Converts inverted CMYK (255 means no ink) to RGB in place, at 4 bytes a pixel.
void inverted_cmyk_to_rgb(AVFrame& frame);

}  // namespace framejet
