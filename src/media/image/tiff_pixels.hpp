#pragma once

#include <tiffio.h>

#include "framejet/error.hpp"
#include "media/image/image_file.hpp"

namespace framejet {

/// Keeps libtiff's messages off standard error from now on, and forgets this thread's last one.
void capture_tiff_errors();
/// Holds the first message that libtiff gave on this thread since then.
SourceError tiff_error();

/// A tag of the current directory that has one value.
template <typename Value>
Value tiff_field(TIFF* tiff, std::uint32_t tag, Value absent) {
  TIFFGetField(tiff, tag, &absent);
  return absent;
}

/// The picture of the current directory.
Page read_tiff_page(TIFF* tiff);

}  // namespace framejet
