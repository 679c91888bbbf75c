#pragma once

#include <tiffio.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/picture.hpp"
#include "media/image/stretch.hpp"

namespace framejet {

/// How the current directory of a TIFF stores its samples.
struct TiffLayout {
  Size size;
  int bits = 1;
  int format = SAMPLEFORMAT_UINT;
  int samples_per_pixel = 1;
  int channels = 1;  ///< The leading samples of a pixel that are read. Alpha is not among them.

  /// Whether each sample fits a byte as it is.
  bool has_byte_samples() const { return bits <= 8 && format == SAMPLEFORMAT_UINT; }
};

/// Joins the strips or tiles, and the planes, into rows of whole pixels. Each sample is widened to
/// 1, 2, 4 or 8 bytes, and keeps its value.
void read_tiff_samples(TIFF* tiff, const TiffLayout& layout, std::uint8_t* target,
                       std::ptrdiff_t pitch_bytes);

/// The same, as numbers. The result owns them.
DeepSamples read_deep_tiff_samples(TIFF* tiff, const TiffLayout& layout);

}  // namespace framejet
