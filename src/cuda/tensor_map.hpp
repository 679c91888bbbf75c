#pragma once

#include <array>
#include <cstdint>

#include "cuda/gpu.hpp"

namespace framejet::cuda {

/// Describes a copy in the im2col mode of Hopper's TMA. The TMA traverses a bounding box on each
/// image, row by row, and writes each pixel as one swizzled row of shared memory. Pixels outside
/// the tensor read as zeros. Pairs are (x, y).
struct Im2colDescriptor {
  /// Values of CUtensorMapDataType. The copy rounds float32 to TF32.
  enum class Element { kByte = 0, kFloat16 = 6, kTf32 = 11 };

  static constexpr int kMaxPixels = 1024;
  static constexpr int kMaxStride = 8;
  static constexpr int kMaxCorner = 127;
  static constexpr int kMaxOffset = 255;

  Element element = Element::kFloat16;
  std::array<std::uint64_t, 4> extents{};        ///< Channels, width, height and images.
  std::array<std::uint64_t, 3> strides_bytes{};  ///< Of the last three axes; multiples of 16.
  std::array<int, 2> lower_corner{};             ///< Relative to an image's first pixel.
  std::array<int, 2> upper_corner{};             ///< Relative to an image's last pixel.
  std::array<int, 2> stride{1, 1};
  int pixels = 1;  ///< Per copy.
  int row_channels = 64;
  int row_bytes = 128;  ///< 32, 64 or 128.
};

/// CUtensorMap, which a kernel takes as a parameter.
struct alignas(64) TensorMap {
  std::uint64_t opaque[16] = {};
};

TensorMap make_tensor_map(const Gpu& gpu, const Im2colDescriptor& im2col, const void* address);

}  // namespace framejet::cuda
