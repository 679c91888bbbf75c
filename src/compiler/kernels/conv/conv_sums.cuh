#pragma once

// A warp's accumulators in a convolution, and the epilogue on them: `kTiles` tiles of 16 pixels by
// `kColumns` channels. The weights' columns are permuted (see conv_weights.cpp) so that each lane
// holds runs of `kRun` adjacent channels, which it stores directly.

/// A position in the output. If `exists` is false, the coordinates are still safe to read at.
struct OutputPixel {
  unsigned image;
  int y;
  int x;
  bool exists;
};

/// The index of a channel of `pixel`, in a tensor with `Config::kImages` images in each item.
inline Index<4> index_of(const OutputPixel& pixel, int channel) {
  return {static_cast<int>(pixel.image / Config::kImages),
          {static_cast<int>(pixel.image % Config::kImages), channel, pixel.y, pixel.x}};
}

/// The type of a list's only View, or else `Otherwise`.
template <typename Otherwise, typename View>
View only_one(List<View>);
template <typename Otherwise>
Otherwise only_one(...);

/// `Layer` is Config, or Config::Second for the second convolution of a pair.
template <typename Layer, int kTiles, int kColumns>
class WarpSums {
  using Sum = typename Layer::Math::Sum;
  using Bias = typename Layer::Bias;
  using Output = typename Layer::Output;
  using Residual = decltype(only_one<Output>(typename Layer::Operands{}));
  using PackedRun = typename Output::template Packed<Layer::kRun>;

 public:
  static constexpr int kRun = Layer::kRun;
  static constexpr int kRows = 2 * kTiles;           // Pixels per lane.
  static constexpr int kRuns = kColumns / 4 / kRun;  // Runs of channels per lane and pixel.
  using Run = Vector<float, kRun>;
  static constexpr int kFragments = kTiles * kColumns / 8;
  /// The results' depth in k-steps of 32 bytes, as the input of a fused second convolution.
  static constexpr int kKSteps = divide_up(kRuns * sizeof(PackedRun), 8);

  struct Results {
    Run at[kRows][kRuns];
  };

  struct Place {
    typename Output::At at;
    int count;
    bool exists;
  };

  Sum at[kTiles][kColumns / 8][4] = {};

  static int channel_in_warp(int run) {
    return (run * 4 + static_cast<int>(threadIdx.x % 4)) * kRun;
  }

  /// Starts from the biases at channel `first`, or from zeros. Integer sums get biases at the end.
  void start(const Arguments& arguments, int first, bool with_bias) {
    first_bias_ = first;
    if constexpr (kSame<Sum, int>) {
      const int line = min(threadIdx.x % 32 / 2 * 32, kColumns - 1);
      prefetch(Bias::address(arguments, {0, {static_cast<int>(threadIdx.x % 2), first + line}}));
    } else {
#pragma unroll
      for (int run = 0; run < kRuns; ++run) {
        const Run bias = with_bias ? constants(arguments, kBiases, run) : Run{};
#pragma unroll
        for (int i = 0; i < kRows * kRun; ++i) {
          sum(i / kRun, run, i % kRun) = bias.at[i % kRun];
        }
      }
    }
  }

  // For split-K, where warps exchange their sums fragment by fragment.
  float4 fragment(int i) const {
    const Sum(&sums)[4] = at[i % kTiles][i / kTiles];
    return bit_cast<float4>(Vector<Sum, 4>{{sums[0], sums[1], sums[2], sums[3]}});
  }

  void swap_fragment(int i, float4& bits) {
    const auto part = bit_cast<Vector<Sum, 4>>(bits);
    bits = fragment(i);
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      at[i % kTiles][i / kTiles][j] = part.at[j];
    }
  }

  void add_to_fragment(int i, float4 bits) {
    const auto part = bit_cast<Vector<Sum, 4>>(bits);
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      at[i % kTiles][i / kTiles][j] += part.at[j];
    }
  }

  // The functions below start at channel `first` of `group`. `locate(tile, pixel in the tile)`
  // returns an OutputPixel.

  /// Prefetches the residual during the main loop, if there are registers for it.
  template <typename Locate>
  void fetch_residual(const Arguments& arguments, int group, int first, Locate locate) {
    if constexpr (Layer::kFetchesResidual) {
      for_each_run(group, first, locate, [&](int row, int run, const Place& place) {
        residual_[row][run] = load_residual(arguments, place);
      });
    }
  }

  /// Adds the residual to the biases, for an epilogue that begins with that sum. It then needs no
  /// registers of its own.
  template <typename Locate>
  void start_from_residual(const Arguments& arguments, int group, int first, Locate locate) {
    Results residual;
    for_each_run(group, first, locate, [&](int row, int run, const Place& place) {
      Residual::template unpack<kRun>(load_residual(arguments, place), residual.at[row][run].at);
    });
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      const Run bias = constants(arguments, kBiases, run);
#pragma unroll
      for (int i = 0; i < kRows * kRun; ++i) {
        sum(i / kRun, run, i % kRun) = residual.at[i / kRun][run].at[i % kRun] + bias.at[i % kRun];
      }
    }
  }

  /// Brings the residual into the L2 cache, so that memory is busy during the main loop too.
  template <typename Locate>
  static void warm_residual(const Arguments& arguments, int group, int first, Locate locate) {
    constexpr int kLine = 128 / sizeof(*Residual::address(arguments, {}));
    for_each_run(group, first, locate, [&](int, int run, const Place& place) {
      if (run * 4 * kRun % kLine == 0 && threadIdx.x % 4 == 0) {
        prefetch_to_l2(Residual::address(arguments, place.at));
      }
    });
  }

  template <typename Locate>
  Results apply_epilogue(const Arguments& arguments, int group, int first, Locate locate) {
    Results results = with_bias(arguments);
    for_each_run(group, first, locate, [&](int row, int run, const Place& place) {
      Run& values = results.at[row][run];
      if constexpr (Layer::kStartsFromResidual) {
#pragma unroll
        for (int i = 0; i < kRun; ++i) {
          values.at[i] = Layer::apply(values.at[i], -0.0f);  // Adding this compiles to nothing.
        }
      } else if constexpr (Layer::kFetchesResidual) {
        Vector<typename Residual::Value, kRun> residual;
        Residual::template unpack<kRun>(residual_[row][run], residual.at);
        values = apply_to_each<Layer, kRun>(values, residual);
      } else {
        values = evaluate<Layer, 1, kRun>(typename Layer::Operands{}, arguments, place.at,
                                          place.count, values);
      }
    });
    return results;
  }

  template <typename Locate>
  static void store(const Arguments& arguments, const Results& results, int group, int first,
                    Locate locate) {
    for_each_run(group, first, locate, [&](int row, int run, const Place& place) {
      if (place.exists) {
        Output::template store<1>(arguments, place.at, place.count, results.at[row][run]);
      }
    });
  }

  /// The overflow check for results that feed a fused step and are never stored.
  template <typename Locate>
  static void check(const Arguments& arguments, const Results& results, int first, Locate locate) {
    for_each_run(0, first, locate, [&](int row, int run, const Place& place) {
      if (place.exists) {
        Output::check(arguments, place.at, place.count, results.at[row][run]);
      }
    });
  }

  /// All loads come before any store. The compiler must assume aliasing, and would otherwise wait
  /// for each residual in turn.
  template <typename Locate>
  void finish(const Arguments& arguments, int group, int first, Locate locate) {
    store(arguments, apply_epilogue(arguments, group, first, locate), group, first, locate);
  }

  /// Takes the place of `finish` before a fused second convolution, whose `input` it fills.
  template <bool kStores, typename Locate>
  void hand_over(const Arguments& arguments, int first, Locate locate,
                 uint4 (&input)[kTiles][kKSteps]) {
    const Results results = apply_epilogue(arguments, 0, first, locate);
    as_operands(results, input);
    if constexpr (kStores) {
      store(arguments, results, 0, first, locate);
    } else {
      check(arguments, results, first, locate);
    }
  }

  /// Rounds the results as a store would, and packs them as the A operands of a second convolution.
  /// Each value stays in its lane; the next weights are permuted to match (see conv_weights.cpp).
  static void as_operands(const Results& results, uint4 (&operands)[kTiles][kKSteps]) {
    constexpr int kRunWords = sizeof(PackedRun) / 4;
    unsigned words[kRows][2 * kKSteps] = {};
#pragma unroll
    for (int i = 0; i < kRows * kRuns; ++i) {
      Run values = results.at[i / kRuns][i % kRuns];
#pragma unroll
      for (int j = 0; j < kRun; ++j) {
        // The weights are zero past the last channel, but an epilogue may turn 0 into NaN.
        const bool is_safe = ((i % kRuns * 4 + 3) * kRun + j) < Layer::kOutputChannels;
        if (!is_safe && channel_in_warp(i % kRuns) + j >= Layer::kOutputChannels) {
          values.at[j] = 0;
        }
      }
      const auto packed =
          bit_cast<Vector<unsigned, kRunWords>>(Output::template pack<kRun>(values.at));
#pragma unroll
      for (int j = 0; j < kRunWords; ++j) {
        words[i / kRuns][i % kRuns * kRunWords + j] = packed.at[j];
      }
    }
#pragma unroll
    for (int i = 0; i < kTiles * kKSteps; ++i) {
      const unsigned* upper = words[i / kKSteps * 2] + i % kKSteps * 2;
      const unsigned* lower = words[i / kKSteps * 2 + 1] + i % kKSteps * 2;
      operands[i / kKSteps][i % kKSteps] = {upper[0], lower[0], upper[1], lower[1]};
    }
  }

  /// Calls `visit(row, run, place)` pixel by pixel, or else run by run.
  template <bool kByPixel = true, typename Locate, typename Visit>
  static void for_each_run(int group, int first, Locate locate, Visit visit) {
    constexpr int kChannels = Layer::kOutputChannels;
    OutputPixel pixels[kRows];
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      pixels[row] = locate(row / 2, row % 2 * 8 + threadIdx.x % 32 / 4);
    }
#pragma unroll
    for (int i = 0; i < kRows * kRuns; ++i) {
      const int row = kByPixel ? i / kRuns : i % kRows;
      const int run = kByPixel ? i % kRuns : i / kRows;
      const OutputPixel& pixel = pixels[row];
      const int wanted = first + channel_in_warp(run);
      const bool exists = kChannels % Layer::kBlockChannels == 0 || wanted < kChannels;
      const int channel = exists ? wanted : 0;
      const int count = kChannels % kRun == 0 ? kRun : min(kRun, kChannels - channel);
      visit(row, run,
            {index_of(pixel, group * kChannels + channel), count, exists && pixel.exists});
    }
  }

 private:
  using PackedResidual = typename Residual::template Packed<kRun>;
  /// The rows of the Bias table. Only INT8 has the row of dequantisation scales.
  enum Constants { kBiases, kScales };

  /// Bypasses the L1 cache, where the residual would evict the biases.
  static PackedResidual load_residual(const Arguments& arguments, const Place& place) {
    return __ldcg(reinterpret_cast<const PackedResidual*>(Residual::address(arguments, place.at)));
  }

  Sum& sum(int row, int run, int i) {
    return at[row / 2][(run * kRun + i) / 2][row % 2 * 2 + i % 2];
  }

  Run constants(const Arguments& arguments, Constants which, int run) const {
    return Bias::template load<1, kRun>(arguments, {0, {which, first_bias_ + channel_in_warp(run)}},
                                        kRun);
  }

  Results with_bias(const Arguments& arguments) {
    Results results;
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
#pragma unroll
      for (int i = 0; i < kRows * kRun; ++i) {
        results.at[i / kRun][run].at[i % kRun] = sum(i / kRun, run, i % kRun);
      }
      if constexpr (kSame<Sum, int>) {
        const Run scales = constants(arguments, kScales, run);
        const Run biases = constants(arguments, kBiases, run);
#pragma unroll
        for (int i = 0; i < kRows * kRun; ++i) {
          float& result = results.at[i / kRun][run].at[i % kRun];
          result = fmaf(result, scales.at[i % kRun], biases.at[i % kRun]);
        }
      }
    }
    return results;
  }

  int first_bias_;
  PackedResidual residual_[kRows][kRuns];
};
