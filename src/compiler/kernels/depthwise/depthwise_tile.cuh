#pragma once

// One thread's share of a depthwise convolution: `kWidth` channels of `kTileRows` by `kRun` pixels.
// It loads each input of that tile once.

class DepthwiseTile : public Config {
 public:
  using Channels = Vector<float, kWidth>;
  static constexpr int kPixels = kTileRows * kRun;
  static constexpr unsigned kTilesAcross = divide_up(kOutputWidth, kRun);
  static constexpr unsigned kTilesPerImage = divide_up(kOutputHeight, kTileRows) * kTilesAcross;
  static constexpr unsigned kVectors = divide_up(kChannels, kWidth);

  Channels results[kPixels];

  /// Loads constants alone, so it may come before wait_for_inputs.
  DepthwiseTile(const Arguments& arguments, int vector)
      : arguments_(arguments),
        channel_(vector * kWidth),
        bias_(Bias::load<1, kWidth>(arguments, {0, {0, channel_}}, kWidth)) {
    if constexpr (kHoldsWeights) {
#pragma unroll
      for (int tap = 0; tap < kWindowY * kWindowX; ++tap) {
        held_[tap] = load_weights(tap / kWindowX, tap % kWindowX);
      }
    }
  }

  /// Fills `results`, through the epilogue. Images are numbered through the batch.
  void compute(unsigned image, unsigned tile) {
    corner_ = {static_cast<int>(image / kImages),
               {static_cast<int>(image % kImages), channel_,
                static_cast<int>(tile / kTilesAcross * kTileRows),
                static_cast<int>(tile % kTilesAcross * kRun)}};
#pragma unroll
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      results[pixel] = bias_;
    }
    constexpr int kStep = kTileRows == 1 ? kDilationY : 1;
    const int top = corner_.at[2] * kStrideY - kPadY;
    if constexpr (kUnrollsRows) {  // Without branches, all the loads can be in flight at once.
#pragma unroll
      for (int row = 0; row < kReachY; row += kStep) {
        add_row(load_row(top + row, true), row);
      }
    } else {  // The rows in the padding are skipped, and each row loads during the one before it.
      const int end = min(kReachY, kInputHeight - top);
      int row = divide_up(max(-top, 0), kStep) * kStep;
      Row next = load_row(top + row, true);
#pragma unroll 1
      for (; row < end; row += kStep) {
        const Row loaded = next;
        next = load_row(top + row + kStep, row + kStep < end);
        add_row(loaded, row);
      }
    }
    for_each_pixel([&](int pixel, const Output::At& at) {
      results[pixel] =
          evaluate<Config, 1, kWidth>(Operands{}, arguments_, at, count(), results[pixel]);
    });
  }

  /// Calls `visit(index into results, position)` for the pixels that lie within the output.
  template <typename Visit>
  void for_each_pixel(Visit visit) const {
#pragma unroll
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      Output::At at = corner_;
      at.at[2] += pixel / kRun;
      at.at[3] += pixel % kRun;
      if ((kOutputHeight % kTileRows == 0 || at.at[2] < kOutputHeight) &&
          (kOutputWidth % kRun == 0 || at.at[3] < kOutputWidth)) {
        visit(pixel, at);
      }
    }
  }

  template <typename To = Output>
  void store() const {
    for_each_pixel([&](int pixel, const Output::At& at) {
      To::template store<1>(arguments_, at, count(), results[pixel]);
    });
  }

  /// How many of the thread's channels exist.
  int count() const { return kChannels % kWidth == 0 ? kWidth : min(kWidth, kChannels - channel_); }

 private:
  static constexpr int kReachY = (kTileRows - 1) * kStrideY + (kWindowY - 1) * kDilationY + 1;
  static constexpr int kReachX = (kRun - 1) * kStrideX + (kWindowX - 1) * kDilationX + 1;
  using Packed = Input::Packed<kWidth>;
  using Row = Vector<Packed, kReachX>;

  Channels load_weights(int y, int x) const {
    return Weights::load<1, kWidth>(arguments_, {0, {0, channel_, y, x}}, kWidth);
  }

  /// Most of a tile's columns are inside wherever the tile lies, and then the compiler knows it.
  static bool has_column(int first, int column) {
    constexpr int kLastFirst = (static_cast<int>(kTilesAcross) - 1) * kRun * kStrideX - kPadX;
    return (column >= kPadX || first + column >= 0) &&
           (kLastFirst + column < kInputWidth || first + column < kInputWidth);
  }

  /// Loads whole vectors. Any channels past the last one are computed too, but never stored.
  Row load_row(int y, bool is_wanted) const {
    Input::At from = corner_;
    from.at[2] = y;
    from.at[3] = corner_.at[3] * kStrideX - kPadX;
    const auto* first = Input::address(arguments_, from);
    const bool has_row = is_wanted && static_cast<unsigned>(y) < kInputHeight;
    Row row{};
#pragma unroll
    for (int column = 0; column < kReachX; ++column) {
      if (has_row && has_column(from.at[3], column)) {
        row.at[column] = *reinterpret_cast<const Packed*>(first + column * Input::stride(3));
      }
    }
    return row;
  }

  /// Adds the tile's input row number `row` to every output row whose window covers it.
  void add_row(const Row& loaded, int row) {
    Channels pixels[kReachX];
#pragma unroll
    for (int column = 0; column < kReachX; ++column) {
      Input::unpack<kWidth>(loaded.at[column], pixels[column].at);
    }
#pragma unroll
    for (int output = 0; output < kTileRows; ++output) {
      const unsigned span = row - output * kStrideY;
      if (span % kDilationY == 0 && span / kDilationY < kWindowY) {
        add_taps(results + output * kRun, pixels, span / kDilationY);
      }
    }
  }

  void add_taps(Channels* sums, const Channels (&pixels)[kReachX], int y) const {
#pragma unroll
    for (int x = 0; x < kWindowX; ++x) {
      const Channels weights = kHoldsWeights ? held_[y * kWindowX + x] : load_weights(y, x);
#pragma unroll
      for (int i = 0; i < kRun * kWidth; ++i) {
        const Channels& pixel = pixels[i / kWidth * kStrideX + x * kDilationX];
        sums[i / kWidth].at[i % kWidth] += pixel.at[i % kWidth] * weights.at[i % kWidth];
      }
    }
  }

  const Arguments& arguments_;
  int channel_;
  Channels bias_;
  Channels held_[kHoldsWeights ? kWindowY * kWindowX : 1];
  Output::At corner_;
};
