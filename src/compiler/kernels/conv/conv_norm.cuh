#pragma once

// A fused layer norm over a convolution's channels, `Config::Norm`. It reads the float32 results
// from the registers, and is as exact as a norm of its own.

#include "compiler/kernels/conv/conv_sums.cuh"

/// What a norm needs to know of some channels of one pixel.
struct Moments {
  float mean;
  float squares;  ///< The sum of the squared distances from the mean.
};

/// How many real channels a block has from channel `first`.
inline int channels_from(int first) {
  return Config::kOutputChannels % Config::kBlockChannels == 0
             ? Config::kBlockChannels
             : min(Config::kBlockChannels, Config::kOutputChannels - first);
}

/// Takes the place of `sums.finish`, in a warp that has all of its block's channels. If other
/// blocks have further ones, `merge` turns the lane's moments into those of all channels.
template <typename Sums, typename Locate, typename Merge, typename Layer = Config>
void finish_with_norm(Sums& sums, const Arguments& arguments, int first, Locate locate,
                      Merge merge) {
  using Norm = typename Layer::Norm;
  constexpr int kRun = Sums::kRun;
  auto results = sums.apply_epilogue(arguments, 0, first, locate);
  if constexpr (Norm::kStoresInput) {
    Sums::store(arguments, results, 0, first, locate);
  }

  const int channels = channels_from(first);
  const auto sum_of = [&](int row, auto term) {
    float parts[kRun] = {};  // Several, so that no addition waits for the one before it.
#pragma unroll
    for (int i = 0; i < Sums::kRuns * kRun; ++i) {
      if (Sums::channel_in_warp(i / kRun) + i % kRun < channels) {
        parts[i % kRun] += term(results.at[row][i / kRun].at[i % kRun]);
      }
    }
#pragma unroll
    for (int i = 1; i < kRun; ++i) {
      parts[0] += parts[i];
    }
    return row_sum(parts[0]);
  };
  Moments moments[Sums::kRows];
#pragma unroll
  for (int row = 0; row < Sums::kRows; ++row) {
    const float mean = __fdividef(sum_of(row, [](float x) { return x; }), channels);
    moments[row] = {mean, sum_of(row, [&](float x) { return (x - mean) * (x - mean); })};
  }
  merge(moments);

  // Run by run, since all pixels share a run's scales and biases.
  Sums::template for_each_run<false>(
      0, first, locate, [&](int row, int run, const Sums::Place& to) {
        const float scale =
            rsqrtf(moments[row].squares * (1.0f / Layer::kOutputChannels) + Norm::kEpsilon);
        auto& values = results.at[row][run];
#pragma unroll
        for (float& value : values.at) {
          value = (value - moments[row].mean) * scale;
        }
        values =
            evaluate<Norm, 1, kRun>(typename Norm::Operands{}, arguments, to.at, to.count, values);
      });
  Sums::for_each_run(0, first, locate, [&](int row, int run, const Sums::Place& to) {
    if (to.exists) {
      Norm::Output::template store<1>(arguments, to.at, to.count, results.at[row][run]);
    }
  });
}

template <typename Sums, typename Locate>
void finish_with_norm(Sums& sums, const Arguments& arguments, int first, Locate locate) {
  finish_with_norm(sums, arguments, first, locate, [](auto&) {});
}
