#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "framejet/preprocess.hpp"

namespace framejet {

/// Upright 8-bit pixels in host memory that somebody else owns, to be drawn on: RGB, or YUV as an
/// encoder takes it.
struct Canvas {
  struct Channel {
    std::uint8_t* data = nullptr;
    int pitch_bytes = 0;
    int step_bytes = 1;
    int shift = 0;  ///< 1 if a sample stands for 2x2 pixels. The size is then even.

    std::uint8_t* row(int y) const { return data + std::ptrdiff_t{y} * pitch_bytes; }
  };

  std::array<Channel, 3> channels;
  Size size;
  /// A row for each channel, applied to (R, G, B, 1) in 0..255.
  std::array<std::array<float, 4>, 3> from_rgb{};
};

}  // namespace framejet
