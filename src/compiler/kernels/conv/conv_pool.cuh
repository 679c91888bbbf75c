#pragma once

// A max pool that is fused into conv_patch, `Config::Pool`. The block's results take the place of
// its input in shared memory, as float16, and only their maxima are stored.

#include "compiler/kernels/conv/conv_warp.cuh"

/// Takes the place of `product.finish`. `down` and `across` number the block's rectangle.
template <typename Locate, typename Layer = Config>
void finish_with_pool(WarpProduct& product, const Arguments& arguments, Locate locate,
                      unsigned image, int down, int across) {
  using Pool = typename Layer::Pool;
  using Halves = Vector<unsigned, Layer::kRun / 2>;
  constexpr int kVectors = Layer::kBlockChannels / 8;
  constexpr int kPitch = kVectors + 1;  // Odd, so that adjacent pixels lie in different banks.
  __syncthreads();
  product.visit_results(
      arguments, locate, [&](int pixel, int channel, bool exists, const auto& results) {
        Halves halves;
#pragma unroll
        for (int i = 0; i < Layer::kRun / 2; ++i) {
          constexpr unsigned kLowest = 0xfc00fc00;
          halves.at[i] = exists ? pack_halves(results.at[2 * i], results.at[2 * i + 1]) : kLowest;
        }
        constexpr int kPack = lesser(Layer::kRun, 8);
        const auto words = bit_cast<Vector<Word<2 * kPack>, Layer::kRun / kPack>>(halves);
#pragma unroll
        for (int i = 0; i < Layer::kRun / kPack; ++i) {
          reinterpret_cast<Word<2 * kPack>*>(shared_vectors + pixel * kPitch)[channel / kPack + i] =
              words.at[i];
        }
      });
  __syncthreads();

  const int first_channel = blockIdx.x % Conv::kBlocksPerGroup * Layer::kBlockChannels;
  for (unsigned i = threadIdx.x; i < Pool::kTileHeight * Pool::kTileWidth * kVectors;
       i += Layer::kThreads) {
    const int y = i / kVectors / Pool::kTileWidth;
    const int x = i / kVectors % Pool::kTileWidth;
    const uint4* window = shared_vectors +
                          (y * Pool::kStrideY * Layer::kTileWidth + x * Pool::kStrideX) * kPitch +
                          i % kVectors;
    auto maxima = bit_cast<Vector<unsigned, 4>>(uint4(*window));
#pragma unroll
    for (int tap = 1; tap < Pool::kWindowY * Pool::kWindowX; ++tap) {
      const int offset = (tap / Pool::kWindowX * Layer::kTileWidth + tap % Pool::kWindowX) * kPitch;
      const auto words = bit_cast<Vector<unsigned, 4>>(uint4(window[offset]));
#pragma unroll
      for (int word = 0; word < 4; ++word) {
        asm("max.f16x2 %0, %0, %1;" : "+r"(maxima.at[word]) : "r"(words.at[word]));
      }
    }
    const OutputPixel to{image, down * Pool::kTileHeight + y, across * Pool::kTileWidth + x};
    const int channel = first_channel + i % kVectors * 8;
    if (to.y < Pool::kOutputHeight && to.x < Pool::kOutputWidth &&
        channel < Layer::kOutputChannels) {
      Pool::Output::template store<1>(arguments, index_of(to, channel), 8,
                                      convert_each<float>(bit_cast<Vector<Half, 8>>(maxima)));
    }
  }
}
