// Depthwise convolution. A thread computes a few channels of `kRun` adjacent pixels in a row, so it
// loads the inputs that they share only once.

struct Depthwise : Config {
  static constexpr int kWidth = ThreadCoord::kWidth;
  static constexpr int kReach = (kRun - 1) * kStrideX + (kWindowX - 1) * kDilationX + 1;
  using Channels = Vector<float, kWidth>;

  /// Adds the taps of one row of the window. `from` is the input under its first tap.
  static void add_row(const Arguments& arguments, Input::At from, int row, int count,
                      Channels (&sums)[kRun]) {
    Channels weights[kWindowX];
#pragma unroll
    for (int tap = 0; tap < kWindowX; ++tap) {
      weights[tap] = Weights::load<1, kWidth>(arguments, {0, {0, from.at[1], row, tap}}, kWidth);
    }
    const bool row_exists = from.at[2] >= 0 && from.at[2] < kInputHeight;
#pragma unroll
    for (int column = 0; column < kReach; ++column, ++from.at[3]) {
      Channels pixel{};
      if (row_exists && from.at[3] >= 0 && from.at[3] < kInputWidth) {
        pixel = Input::load<1, kWidth>(arguments, from, count);
      }
#pragma unroll
      for (int output = 0; output < kRun; ++output) {
        const int span = column - output * kStrideX;
        if (span >= 0 && span % kDilationX == 0 && span / kDilationX < kWindowX) {
#pragma unroll
          for (int i = 0; i < kWidth; ++i) {
            sums[output].at[i] += pixel.at[i] * weights[span / kDilationX].at[i];
          }
        }
      }
    }
  }

  static void run(const Arguments& arguments) {
    const ThreadCoord coord;
    Output::At to = coord.index;
    to.at[3] *= kRun;
    Channels sums[kRun];
#pragma unroll
    for (Channels& sum : sums) {
      sum = Bias::load<1, kWidth>(arguments, to, kWidth);
    }
    wait_for_inputs();
    if (!coord.exists) {
      return;
    }

    Input::At from = to;
    from.at[3] = to.at[3] * kStrideX - kPadX;
#pragma unroll(kWindowY <= 3 ? kWindowY : 1)
    for (int row = 0; row < kWindowY; ++row) {
      from.at[2] = to.at[2] * kStrideY - kPadY + row * kDilationY;
      add_row(arguments, from, row, coord.count, sums);
    }
#pragma unroll
    for (int output = 0; output < kRun; ++output, ++to.at[3]) {
      if (kOutputWidth % kRun == 0 || to.at[3] < kOutputWidth) {
        Output::store<1>(
            arguments, to, coord.count,
            evaluate<Config, 1, kWidth>(Operands{}, arguments, to, coord.count, sums[output]));
      }
    }
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void conv_depthwise(Arguments arguments) {
  Depthwise::run(arguments);
}
