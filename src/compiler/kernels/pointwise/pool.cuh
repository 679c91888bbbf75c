// Maximum and average pooling. A thread takes a few channels of one output pixel.

constexpr int kPoolWidth = Config::ThreadCoord::kWidth;

struct PooledFloats : Config {
  Vector<float, kPoolWidth> pooled;

  PooledFloats() {
#pragma unroll
    for (float& value : pooled.at) {
      value = kTakesMaximum ? -kInfinity : 0.0f;
    }
  }

  void add(const Arguments& arguments, const Input::At& from, int count, bool is_inside) {
    const auto values = Input::load<1, kPoolWidth>(arguments, from, count);
#pragma unroll
    for (int i = 0; i < kPoolWidth; ++i) {
      if (is_inside) {
        pooled.at[i] =
            kTakesMaximum ? fmaxf(pooled.at[i], values.at[i]) : pooled.at[i] + values.at[i];
      }
    }
  }

  void store(const Arguments& arguments, const Output::At& to, int count, int counted) {
    const float scale = kTakesMaximum ? 1.0f : 1.0f / max(counted, 1);
#pragma unroll
    for (float& value : pooled.at) {
      value *= scale;
    }
    Output::store<1>(arguments, to, count, pooled);
  }
};

/// Max pooling of packed float16 or int8, a 32-bit word at a time and without converting.
template <typename Layer = Config>
struct PooledWords {
  using Packed = typename Layer::Input::template Packed<kPoolWidth>;
  static constexpr int kWords = sizeof(Packed) / 4;
  static constexpr bool kHasBytes = sizeof(Packed) == kPoolWidth;

  // The greater of two signed 16-bit numbers has the greater upper byte. So bytes are compared with
  // 16-bit SIMD: the odd bytes in place, and the even bytes shifted up.
  unsigned maxima[kWords];
  unsigned even_maxima[kWords];

  PooledWords() {
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      maxima[i] = even_maxima[i] = kHasBytes ? 0x80008000 : 0xfc00fc00;
    }
  }

  void add(const Arguments& arguments, const Index<4>& from, int, bool is_inside) {
    const auto words = bit_cast<Vector<unsigned, kWords>>(
        *reinterpret_cast<const Packed*>(Layer::Input::address(arguments, from)));
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      if (!is_inside) {
        continue;
      }
      if constexpr (kHasBytes) {
        maxima[i] = __vmaxs2(maxima[i], words.at[i]);
        even_maxima[i] = __vmaxs2(even_maxima[i], words.at[i] << 8);
      } else {
        asm("max.f16x2 %0, %0, %1;" : "+r"(maxima[i]) : "r"(words.at[i]));
      }
    }
  }

  void store(const Arguments& arguments, const Index<4>& to, int, int) {
    Vector<unsigned, kWords> words;
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      words.at[i] = kHasBytes ? __byte_perm(maxima[i], even_maxima[i], 0x3715) : maxima[i];
    }
    *reinterpret_cast<Packed*>(Layer::Output::address(arguments, to)) = bit_cast<Packed>(words);
  }
};

struct Pool : Config {
  template <typename Pooled>
  static void run(const Arguments& arguments) {
    const ThreadCoord coord;
    wait_for_inputs();
    if (!coord.exists) {
      return;
    }
    Pooled pooled;
    int counted = 0;
    Input::At from = coord.index;
#pragma unroll(kWindowY* kWindowX <= 25 ? kWindowY : 1)
    for (int row = 0; row < kWindowY; ++row) {
#pragma unroll(kWindowX <= 16 ? kWindowX : 4)
      for (int column = 0; column < kWindowX; ++column) {
        const int y = coord.index.at[2] * kStrideY - kPadY + row * kDilationY;
        const int x = coord.index.at[3] * kStrideX - kPadX + column * kDilationX;
        const bool inside = y >= 0 && y < kInputHeight && x >= 0 && x < kInputWidth;
        counted += kCountsPadding ? y < kPaddedBottom && x < kPaddedRight : inside;
        // Clamped coordinates avoid a branch, so all loads can be in flight at once.
        from.at[2] = inside ? y : 0;
        from.at[3] = inside ? x : 0;
        pooled.add(arguments, from, coord.count, inside);
      }
    }
    pooled.store(arguments, coord.index, coord.count, counted);
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void pool(Arguments arguments) {
  Pool::run<Choice<Config::kComparesWords, PooledWords<>, PooledFloats>>(arguments);
}
