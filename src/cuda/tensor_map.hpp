#pragma once

#include <array>
#include <cstdint>
#include <variant>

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

/// Describes a copy of float16 in the TMA's tiled mode: a box of rows from one matrix of a stack.
/// Elements outside the tensor read as zeros.
struct TileDescriptor {
  std::array<std::uint64_t, 5> extents{};        ///< Columns, rows, and three axes of the stack.
  std::array<std::uint64_t, 4> strides_bytes{};  ///< Of the last four axes; multiples of 16.
  int rows = 1;                                  ///< Per copy; at most 256.
  int row_bytes = 128;                           ///< 32, 64 or 128.
};

using TensorDescriptor = std::variant<Im2colDescriptor, TileDescriptor>;

/// CUtensorMap, which a kernel takes as a parameter.
struct alignas(64) TensorMap {
  std::uint64_t opaque[16] = {};
};

/// `descriptor` describes one of the `items` at `address`, which follow along its last axis.
TensorMap make_tensor_map(const Gpu& gpu, TensorDescriptor descriptor, const void* address,
                          int items);

}  // namespace framejet::cuda
