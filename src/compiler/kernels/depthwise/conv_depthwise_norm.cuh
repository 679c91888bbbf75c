// A depthwise convolution and a layer norm over its channels, `Config::Norm`, as in a ConvNeXt. A
// block has all the channels of `kBlockTiles` tiles.

#include "compiler/kernels/depthwise/depthwise_tile.cuh"

class DepthwiseNorm : DepthwiseTile {
 public:
  explicit DepthwiseNorm(const Arguments& arguments)
      : DepthwiseTile(arguments, threadIdx.x % kVectors) {}

  void run(const Arguments& arguments) {
    // Threads without a tile of their own repeat the last one, and store nothing.
    const unsigned wanted = arguments.piece(blockIdx.x, gridDim.x) * kBlockTiles + tile_in_block();
    const unsigned tile = min(wanted, arguments.batch * kImages * kTilesPerImage - 1);
    const bool stores = tile == wanted && threadIdx.x < kBlockTiles * kVectors;
    wait_for_inputs();
    compute(tile / kTilesPerImage, tile % kTilesPerImage);
    if (Norm::kStoresInput && stores) {
      store();
    }

    update([](float x) { return x; }, [](float sum) { return sum * (1.0f / kChannels); },
           [](float x, float mean) { return x - mean; });
    update([](float x) { return x * x; },
           [](float sum) { return rsqrtf(sum * (1.0f / kChannels) + Norm::kEpsilon); },
           [](float x, float scale) { return x * scale; });
    for_each_pixel([&](int pixel, const Output::At& at) {
      results[pixel] =
          evaluate<Norm, 1, kWidth>(Norm::Operands{}, arguments, at, kWidth, results[pixel]);
    });
    if (stores) {
      store<Norm::Output>();
    }
  }

 private:
  static_assert(kChannels % kWidth == 0);
  static constexpr int kBlockPixels = kBlockTiles * kPixels;
  static constexpr int kAdders = 8;  ///< The threads that add up one pixel's parts.

  static int tile_in_block() { return min(threadIdx.x / kVectors, kBlockTiles - 1U); }

  /// Replaces each result x with `change(x, finish(the sum of term over its pixel's channels))`.
  template <typename Term, typename Finish, typename Change>
  void update(Term term, Finish finish, Change change) {
    float own[kPixels] = {};
#pragma unroll
    for (int i = 0; i < kPixels * kWidth; ++i) {
      own[i / kWidth] += term(results[i / kWidth].at[i % kWidth]);
    }
    const float* sums = add_up(own);
#pragma unroll
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const float statistic = finish(sums[pixel]);
#pragma unroll
      for (float& result : results[pixel].at) {
        result = change(result, statistic);
      }
    }
  }

  /// Sums over the threads of a tile. The sums stay valid until the next call.
  static const float* add_up(const float (&own)[kPixels]) {
    // The padding puts the pixels of one warp's adders in different banks.
    __shared__ float parts[kBlockPixels][divide_up(kVectors, 32) * 32 + kAdders];
    __shared__ float sums[kBlockPixels];
    if (threadIdx.x < kBlockTiles * kVectors) {
#pragma unroll
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        parts[tile_in_block() * kPixels + pixel][threadIdx.x % kVectors] = own[pixel];
      }
    }
    __syncthreads();
#pragma unroll
    for (int first = 0; first < kBlockPixels; first += kThreads / kAdders) {
      const int pixel = first + threadIdx.x / kAdders;
      float sum = 0;
#pragma unroll
      for (int i = 0; i < divide_up(kVectors, kAdders); ++i) {
        const int part = i * kAdders + threadIdx.x % kAdders;
        sum += pixel < kBlockPixels && part < kVectors ? parts[pixel][part] : 0;
      }
#pragma unroll
      for (int distance = kAdders / 2; distance > 0; distance /= 2) {
        sum += __shfl_xor_sync(~0U, sum, distance);
      }
      if (pixel < kBlockPixels && threadIdx.x % kAdders == 0) {
        sums[pixel] = sum;
      }
    }
    __syncthreads();
    return sums + tile_in_block() * kPixels;
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void conv_depthwise_norm(
    Arguments arguments) {
  DepthwiseNorm(arguments).run(arguments);
}
