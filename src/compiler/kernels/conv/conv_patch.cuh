// Convolution over an input patch in shared memory. A block loads the input under a rectangle of
// output pixels once, with its halo, and reads each tap at an offset in that patch. An implicit
// GEMM loads every pixel once per tap, which limits layers with few channels. The main loop has no
// barrier, and the blocks on an SM hide each other's loads.
//
// Before a fused max pool, a rectangle covers whole windows of the pool, so rectangles overlap.

#include "compiler/kernels/conv/conv_pool.cuh"
#include "compiler/kernels/conv/conv_warp.cuh"

struct PatchConv : Conv {
  static constexpr int kPatchHeight =
      (kTileHeight - 1) * kStrideY + (kWindowY - 1) * kDilationY + 1;
  static constexpr int kPatchWidth = (kTileWidth - 1) * kStrideX + (kWindowX - 1) * kDilationX + 1;

  const unsigned patch;
  const unsigned image = patch / (kTilesDown * kTilesAcross);
  const int top = static_cast<int>(patch / kTilesAcross % kTilesDown) * kTileStepY + kFirstY;
  const int left = static_cast<int>(patch % kTilesAcross) * kTileStepX + kFirstX;

  /// In bytes. Columns are grouped by x modulo the stride, so that one tap of adjacent outputs
  /// reads adjacent pixels. With an odd kPixelPitch, those have no bank conflicts.
  static constexpr unsigned patch_offset(unsigned y, unsigned x, unsigned vector) {
    const unsigned column = x % kStrideX * divide_up(kPatchWidth, kStrideX) + x / kStrideX;
    return 16 * (y * kRowPitch + column * kPixelPitch + vector);
  }

  /// The patch offset of a vector along K. Clamping is safe: weights past the end are zero.
  static constexpr unsigned depth_offset(int wanted_vector) {
    const unsigned vector = lesser(wanted_vector, kVectors - 1);
    const unsigned tap = vector / kVectorsPerTap;
    return patch_offset(tap / kWindowX * kDilationY, tap % kWindowX * kDilationX,
                        vector % kVectorsPerTap);
  }

  void load_patch(const Arguments& arguments) const {
    constexpr unsigned kRowVectors = kPatchWidth * kVectorsPerTap;
    constexpr int kPasses = divide_up(kPatchHeight * kRowVectors, kThreads);
    const int first_y = top * kStrideY - kPadY;
    const int first_x = left * kStrideX - kPadX;
    const auto* corner = input_at(arguments, image, first_y, first_x);
#pragma unroll(kPasses <= 8 ? kPasses : 4)
    for (int pass = 0; pass < kPasses; ++pass) {
      const unsigned i = pass * kThreads + threadIdx.x;
      const int y = i / kRowVectors;
      const int x = i % kRowVectors / kVectorsPerTap;
      const int vector = i % kVectorsPerTap;
      if (y < kPatchHeight) {
        start_copy(shared_address(shared_vectors) + patch_offset(y, x, vector),
                   corner + (y * Input::stride(2) + x * Input::stride(3) + vector * kPerVector),
                   is_inside(first_y + y, first_x + x) ? bytes_in(vector) : 0);
      }
    }
    commit_copies();
  }

  /// Whether `i`, which is one of `kCount` positions from `kFirst`, lies within the output.
  template <int kFirst, int kCount, unsigned kExtent>
  static bool is_within(unsigned i) {
    return (kFirst == 0 && kCount == kExtent) || i < kExtent;
  }

  OutputPixel locate(unsigned pixel) const {
    const int y = top + pixel / kTileWidth;
    const int x = left + pixel % kTileWidth;
    const bool exists =
        (kTileHeight * kTileWidth == kBlockPixels || y < top + kTileHeight) &&
        is_within<kFirstY, (kTilesDown - 1) * kTileStepY + kTileHeight, kOutputHeight>(y) &&
        is_within<kFirstX, (kTilesAcross - 1) * kTileStepX + kTileWidth, kOutputWidth>(x);
    return {image, exists ? y : 0, exists ? x : 0, exists};
  }

  void run(const Arguments& arguments) const {
    WarpProduct product(arguments);
    SharedAddress windows[kTilesM];
#pragma unroll
    for (int tile = 0; tile < kTilesM; ++tile) {
      const unsigned pixel = min(loaded_pixel(tile), kTileHeight * kTileWidth - 1);
      windows[tile] = shared_address(shared_vectors) +
                      patch_offset(pixel / kTileWidth * kStrideY, pixel % kTileWidth * kStrideX, 0);
    }
    wait_for_inputs();
    load_patch(arguments);
    const auto in_block = [&](int pixel) { return locate(pixel); };
    product.fetch_residual(arguments, in_block);
    wait_for_copies<0>();

#pragma unroll 1
    for (int first = 0; first < kIters; first += kUnrolledIters) {
#pragma unroll
      for (int i = 0; i < kUnrolledIters; ++i) {
        const int iter = first + i;
        if (kIters % kUnrolledIters != 0 && iter >= kIters) {
          break;
        }
        // If a k-iteration lies within one tap, the lane's share of the offset is constant.
        const int in_iter = 2 * warp_k() + lane() / 16;
        const unsigned offset = kVectorsPerTap % (2 * kWarpsK) == 0
                                    ? depth_offset(2 * kWarpsK * iter) + 16 * in_iter
                                    : depth_offset(2 * kWarpsK * iter + in_iter);
        product.multiply(iter, i % kAhead,
                         [&](int tile) { return load_rows(windows[tile] + offset); });
      }
    }
    if constexpr (kHasPool) {
      finish_with_pool(product, arguments, in_block, image, patch / kTilesAcross % kTilesDown,
                       patch % kTilesAcross);
    } else {
      product.finish(arguments, in_block);
    }
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads, Config::kResidentBlocks) void conv_patch(
    Arguments arguments) {
  PatchConv{{}, static_cast<unsigned>(Conv::pixel_block(arguments))}.run(arguments);
}
