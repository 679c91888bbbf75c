#include "cuda/tensor_map.hpp"

#include <bit>

namespace framejet::cuda {
namespace {

constexpr int kNotInterleaved = 0;
constexpr int kFetch128Bytes = 2;
constexpr int kFillWithZeros = 0;

int swizzle_of(int row_bytes) { return std::countr_zero<unsigned>(row_bytes / 16); }

Status encode(TensorMap& map, const Im2colDescriptor& im2col, const void* address) {
  const int strides[] = {1, im2col.stride[0], im2col.stride[1], 1};
  return driver().encode_im2col_map(&map, static_cast<int>(im2col.element), im2col.extents.size(),
                                    address, im2col.extents.data(), im2col.strides_bytes.data(),
                                    im2col.lower_corner.data(), im2col.upper_corner.data(),
                                    im2col.row_channels, im2col.pixels, strides, kNotInterleaved,
                                    swizzle_of(im2col.row_bytes), kFetch128Bytes, kFillWithZeros);
}

Status encode(TensorMap& map, const TileDescriptor& tile, const void* address) {
  const int box[] = {tile.row_bytes / 2, tile.rows, 1, 1, 1};
  const int strides[] = {1, 1, 1, 1, 1};
  return driver().encode_tiled_map(&map, static_cast<int>(Im2colDescriptor::Element::kFloat16),
                                   tile.extents.size(), address, tile.extents.data(),
                                   tile.strides_bytes.data(), box, strides, kNotInterleaved,
                                   swizzle_of(tile.row_bytes), kFetch128Bytes, kFillWithZeros);
}

}  // namespace

TensorMap make_tensor_map(const Gpu& gpu, TensorDescriptor descriptor, const void* address,
                          int items) {
  TensorMap map;
  const ContextScope current(gpu);
  const auto for_all_items = [&](auto& either) {
    either.extents.back() *= items;
    return encode(map, either, address);
  };
  check(std::visit(for_all_items, descriptor), "describe a tensor to the TMA");
  return map;
}

}  // namespace framejet::cuda
