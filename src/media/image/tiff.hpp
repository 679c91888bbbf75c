#pragma once

#include <tiffio.h>

#include "framejet/error.hpp"
#include "media/image/image_file.hpp"

namespace framejet {

/// Redirects libtiff's messages away from standard error, and clears this thread's message.
void capture_tiff_errors();
/// Builds an error from libtiff's first message on this thread since capture_tiff_errors.
SourceError tiff_error();

template <typename Value>
Value tiff_field(TIFF* tiff, std::uint32_t tag, Value absent) {
  TIFFGetField(tiff, tag, &absent);
  return absent;
}

/// How the current directory of a TIFF stores its samples.
struct TiffLayout {
  Size size;
  int bits = 1;
  int format = SAMPLEFORMAT_UINT;
  int samples_per_pixel = 1;
  int channels = 1;  ///< How many leading samples of each pixel are read, which excludes alpha.

  bool has_byte_samples() const { return bits <= 8 && format == SAMPLEFORMAT_UINT; }
};

/// Assembles strips, tiles and planes into interleaved rows. Each sample is widened to 1, 2, 4 or 8
/// bytes without scaling.
void read_tiff_samples(TIFF* tiff, const TiffLayout& layout, std::uint8_t* target,
                       std::ptrdiff_t pitch_bytes);

/// Like read_tiff_samples, but returns the samples as doubles in memory that the result owns.
DeepSamples read_deep_tiff_samples(TIFF* tiff, const TiffLayout& layout);

/// Decodes the current directory to 8-bit grey or RGB.
Page read_tiff_page(TIFF* tiff);

}  // namespace framejet
