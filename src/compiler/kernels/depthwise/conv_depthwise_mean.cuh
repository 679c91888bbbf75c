// A depthwise convolution and the mean of each channel, as before squeeze-and-excite. A block has
// `kBlockVectors` vectors of channels of a whole image, so it adds them up alone, in a fixed order.

#include "compiler/kernels/depthwise/depthwise_tile.cuh"

struct DepthwiseMean : Config {
  using Tile = DepthwiseTile;
  static constexpr unsigned kBlocksPerImage = divide_up(Tile::kVectors, kBlockVectors);
  static constexpr int kTilesAtOnce = kThreads / kBlockVectors;

  static void run(const Arguments& arguments) {
    const unsigned block = arguments.piece(blockIdx.x, gridDim.x);
    const unsigned image = block / kBlocksPerImage;
    const int first = block % kBlocksPerImage * kBlockVectors;
    const int vector = first + threadIdx.x % kBlockVectors;
    Tile tile(arguments, min(vector, Tile::kVectors - 1));
    wait_for_inputs();
    Tile::Channels sums{};
#pragma unroll 1
    for (int next = threadIdx.x / kBlockVectors;
         next < Tile::kTilesPerImage && vector < Tile::kVectors; next += kTilesAtOnce) {
      tile.compute(image, next);
      if constexpr (kStoresInput) {
        tile.store();
      }
      tile.for_each_pixel([&](int pixel, const Output::At&) {
#pragma unroll
        for (int i = 0; i < kWidth; ++i) {
          sums.at[i] += tile.results[pixel].at[i];
        }
      });
    }
    store_means(arguments, sums, image, first * kWidth);
  }

  static void store_means(const Arguments& arguments, Tile::Channels sums, unsigned image,
                          int first) {
    __shared__ float by_warp[kThreads / 32][kBlockVectors * kWidth];
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
#pragma unroll
      for (int distance = kBlockVectors; distance < 32; distance *= 2) {
        sums.at[i] += __shfl_xor_sync(~0U, sums.at[i], distance);
      }
      if (threadIdx.x % 32 < kBlockVectors) {
        by_warp[threadIdx.x / 32][threadIdx.x % 32 * kWidth + i] = sums.at[i];
      }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < kBlockVectors * kWidth && first + i < kChannels; i += kThreads) {
      float sum = 0;
#pragma unroll
      for (const auto& part : by_warp) {
        sum += part[i];
      }
      const Means::At to{static_cast<int>(image / kImages),
                         {static_cast<int>(image % kImages), first + i}};
      Means::store(arguments, to, sum * (1.0f / (kOutputHeight * kOutputWidth)));
    }
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void conv_depthwise_mean(
    Arguments arguments) {
  DepthwiseMean::run(arguments);
}
