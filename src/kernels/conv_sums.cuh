#pragma once

// A warp's part of a convolution's result, as tensor cores leave it in registers: `kTiles` tiles of
// 16 pixels, by `kColumns` channels. The weights' columns are permuted (see conv_weights.cpp) so
// that each lane ends up with runs of `kRun` neighbouring channels, which it stores directly.

/// Where a pixel of the block lies in the output. If it does not exist, it is some pixel that does.
struct OutputPixel {
  unsigned image;
  int y;
  int x;
  bool exists;
};

template <int kTiles, int kColumns>
class WarpSums : Config {
 public:
  static constexpr int kFragments = kTiles * kColumns / 8;

  float at[kTiles][kColumns / 8][4];

  /// With the bias from `first` on, or else with zeros.
  void start(const Arguments& arguments, int first, bool with_bias) {
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      const Bias::At from{0, {first + channel_in_warp(run)}};
      const Run bias = with_bias ? Bias::load<0, kRun>(arguments, from, kRun) : Run{};
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        set(row, run, bias);
      }
    }
  }

  // Warps that split the depth exchange their sums by fragments.
  float4 fragment(int i) const {
    const float(&sums)[4] = at[i % kTiles][i / kTiles];
    return {sums[0], sums[1], sums[2], sums[3]};
  }

  void add_to_fragment(int i, float4 part) {
    float(&sums)[4] = at[i % kTiles][i / kTiles];
    sums[0] += part.x;
    sums[1] += part.y;
    sums[2] += part.z;
    sums[3] += part.w;
  }

  /// Applies the epilogue, and stores from the channel `first` of `group` on.
  /// `locate(tile, pixel of the tile)` gives an OutputPixel.
  template <typename Locate>
  void finish(const Arguments& arguments, int group, int first, Locate locate) {
    // All loads come before any store. The compiler cannot know that they never overlap, and would
    // otherwise wait for each residual in turn.
    for_each_run(group, first, locate, [&](int row, int run, const Place& place) {
      set(row, run,
          evaluate<Config, 1, kRun>(Operands{}, arguments, place.at, place.count, get(row, run)));
    });
    for_each_run(group, first, locate, [&](int row, int run, const Place& place) {
      if (place.exists) {
        Output::store<1>(arguments, place.at, place.count, get(row, run));
      }
    });
  }

 private:
  static constexpr int kRows = 2 * kTiles;           // The pixels that a lane holds,
  static constexpr int kRuns = kColumns / 4 / kRun;  // and its runs of channels in each.
  using Run = Vector<float, kRun>;

  struct Place {
    Output::At at;
    int count;
    bool exists;
  };

  static int channel_in_warp(int run) { return (run * 4 + threadIdx.x % 4) * kRun; }

  float& sum(int row, int run, int i) {
    return at[row / 2][(run * kRun + i) / 2][row % 2 * 2 + i % 2];
  }

  Run get(int row, int run) {
    Run values;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      values.at[i] = sum(row, run, i);
    }
    return values;
  }

  void set(int row, int run, const Run& values) {
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      sum(row, run, i) = values.at[i];
    }
  }

  template <typename Locate, typename Visit>
  static void for_each_run(int group, int first, Locate locate, Visit visit) {
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      const OutputPixel pixel = locate(row / 2, row % 2 * 8 + threadIdx.x % 32 / 4);
      const int item = pixel.image / kImages;
      const int within_item = pixel.image % kImages;
#pragma unroll
      for (int run = 0; run < kRuns; ++run) {
        const int wanted = first + channel_in_warp(run);
        const bool exists = kOutputChannels % kBlockChannels == 0 || wanted < kOutputChannels;
        const int channel = exists ? wanted : 0;
        const int count = kOutputChannels % kRun == 0 ? kRun : min(kRun, kOutputChannels - channel);
        visit(row, run,
              {{item, {within_item, group * kOutputChannels + channel, pixel.y, pixel.x}},
               count,
               exists && pixel.exists});
      }
    }
  }
};
