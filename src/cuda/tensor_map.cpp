#include "cuda/tensor_map.hpp"

#include <bit>

namespace framejet::cuda {

TensorMap make_tensor_map(const Gpu& gpu, const PixelWalk& walk, const void* address) {
  constexpr int kNotInterleaved = 0;
  constexpr int kFetch128Bytes = 2;
  constexpr int kFillWithZeros = 0;
  const int swizzle = std::countr_zero<unsigned>(walk.row_bytes / 16);
  const int steps[] = {1, walk.step[0], walk.step[1], 1};
  TensorMap map;
  const ContextScope current(gpu);
  check(driver().encode_im2col_map(&map, static_cast<int>(walk.element), walk.extents.size(),
                                   address, walk.extents.data(), walk.strides_bytes.data(),
                                   walk.first_corner.data(), walk.last_corner.data(),
                                   walk.row_channels, walk.pixels, steps, kNotInterleaved, swizzle,
                                   kFetch128Bytes, kFillWithZeros),
        "describe a tensor to the copy engine");
  return map;
}

}  // namespace framejet::cuda
