#pragma once

#include <tiffio.h>

#include "framejet/error.hpp"
#include "media/image/image_file.hpp"

namespace framejet {

/// Redirects libtiff's messages away from standard error, and clears this thread's message.
void capture_tiff_errors();
/// Builds an error from libtiff's first message on this thread since capture_tiff_errors.
SourceError tiff_error();

/// Returns a single-valued tag of the current directory, or `absent`.
template <typename Value>
Value tiff_field(TIFF* tiff, std::uint32_t tag, Value absent) {
  TIFFGetField(tiff, tag, &absent);
  return absent;
}

Page read_tiff_page(TIFF* tiff);

}  // namespace framejet
