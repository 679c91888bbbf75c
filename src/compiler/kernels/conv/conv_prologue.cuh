#pragma once

// A fused prologue: an elementwise step that a float16 1x1 convolution applies to its own input.

#include "compiler/kernels/conv/conv_sums.cuh"

/// Applies `Config::Prologue`, if there is one, to an A operand as load_rows gives it: the pixels
/// of `tile`, and 16 channels from `first`. `locate` is as in WarpSums.
template <typename Locate, typename Layer = Config>
uint4 apply_prologue(const Arguments& arguments, uint4 operand, int tile, int first,
                     Locate locate) {
  if constexpr (Layer::kHasPrologue) {
    using Prologue = typename Layer::Prologue;
    auto words = bit_cast<Vector<unsigned, 4>>(operand);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const OutputPixel pixel = locate(tile, i % 2 * 8 + threadIdx.x % 32 / 4);
      const int channel = first + i / 2 * 8 + threadIdx.x % 4 * 2;
      // Past the last channel the weights are zero, but the prologue may turn 0 into NaN.
      const bool exists = !Prologue::kIsPadded || channel < Layer::kInputChannels;
      const Index<4> at = index_of(pixel, exists ? channel : 0);
      const auto results =
          evaluate<Prologue, 1, 2>(typename Prologue::Operands{}, arguments, at, 2,
                                   convert_each<float>(bit_cast<Vector<Half, 2>>(words.at[i])));
      Prologue::Output::check(arguments, at, exists && pixel.exists ? 2 : 0, results);
      words.at[i] = exists ? pack_halves(results.at[0], results.at[1]) : 0;
    }
    return bit_cast<uint4>(words);
  }
  return operand;
}
