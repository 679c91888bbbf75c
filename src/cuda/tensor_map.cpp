#include "cuda/tensor_map.hpp"

#include <bit>

namespace framejet::cuda {

TensorMap make_tensor_map(const Gpu& gpu, const Im2colDescriptor& im2col, const void* address) {
  constexpr int kNotInterleaved = 0;
  constexpr int kFetch128Bytes = 2;
  constexpr int kFillWithZeros = 0;
  const int swizzle = std::countr_zero<unsigned>(im2col.row_bytes / 16);
  const int strides[] = {1, im2col.stride[0], im2col.stride[1], 1};
  TensorMap map;
  const ContextScope current(gpu);
  check(driver().encode_im2col_map(&map, static_cast<int>(im2col.element), im2col.extents.size(),
                                   address, im2col.extents.data(), im2col.strides_bytes.data(),
                                   im2col.lower_corner.data(), im2col.upper_corner.data(),
                                   im2col.row_channels, im2col.pixels, strides, kNotInterleaved,
                                   swizzle, kFetch128Bytes, kFillWithZeros),
        "describe a tensor to the TMA");
  return map;
}

}  // namespace framejet::cuda
