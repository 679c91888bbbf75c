#pragma once

#include <array>
#include <cstdint>

#include "framejet/preprocess.hpp"

namespace framejet {

/// The most pixels on a side, and in all.
inline constexpr int kMaxPictureSide = 16384;
inline constexpr std::int64_t kMaxPicturePixels = std::int64_t{1} << 27;

/// One of Y, U and V, or of R, G and B. The sample of pixel (x, y) lies at
/// `data + (y >> shift_y) * pitch_bytes + (x >> shift_x) * step_bytes`.
struct Component {
  const std::uint8_t* data = nullptr;
  int pitch_bytes = 0;
  int step_bytes = 1;
  int shift_x = 0;
  int shift_y = 0;
};

/// What makes a stored picture upright. The values are EXIF's; turns are clockwise.
enum class Orientation {
  kUpright = 1,
  kMirror = 2,
  kTurn180 = 3,
  kFlip = 4,
  kTranspose = 5,
  kTurn90 = 6,
  kTransverse = 7,
  kTurn270 = 8,
};

/// Pixels that somebody else owns, in host or device memory, as the decoder left them. One
/// description covers planar, semi-planar and packed YUV, RGB and grey, at any depth.
struct Picture {
  std::array<Component, 3> components;
  int sample_bytes = 1;  ///< 1, or 2 in the machine's byte order.
  Size size;             ///< As stored, without the codec's padding.
  /// Rows for R, G and B in 0..255, applied to (first, second, third sample, 1). It holds the
  /// colour matrix, the range and the bit depth.
  std::array<std::array<float, 4>, 3> to_rgb{};
  Orientation orientation = Orientation::kUpright;
  double pixel_aspect = 1;  ///< A stored pixel's width over its height.

  /// Without the padding of its rows.
  std::int64_t size_bytes() const {
    std::int64_t samples = 0;
    for (const Component& component : components) {
      samples += std::int64_t{size.width >> component.shift_x} * (size.height >> component.shift_y);
    }
    return samples * sample_bytes;
  }

  /// The size that results refer to: the stored pixels, turned upright.
  Size upright_size() const {
    return orientation >= Orientation::kTranspose ? Size{size.height, size.width} : size;
  }
};

}  // namespace framejet
