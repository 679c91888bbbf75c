// Bilinear grid sampling with zero padding. A thread takes a few channels of one sample.

struct Sample : Config {
  static constexpr int kWidth = ThreadCoord::kWidth;

  static void run(const Arguments& arguments) {
    const ThreadCoord coord;
    wait_for_inputs();
    if (!coord.exists) {
      return;
    }
    const float x = Xs::load(arguments, coord.index);
    const float y = Ys::load(arguments, coord.index);
    Vector<float, kWidth> sums{};
#pragma unroll
    for (int tap = 0; tap < 4; ++tap) {
      const float row = floorf(y) + tap / 2;
      const float column = floorf(x) + tap % 2;
      const bool inside = row >= 0 && row < kInputHeight && column >= 0 && column < kInputWidth;
      // Clamped coordinates avoid a branch, so all loads can be in flight at once.
      Input::At from = coord.index;
      from.at[2] = inside ? row : 0;
      from.at[3] = inside ? column : 0;
      const auto values = Input::load<1, kWidth>(arguments, from, coord.count);
      const float weight = (1 - fabsf(y - row)) * (1 - fabsf(x - column));
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        sums.at[i] += inside ? weight * values.at[i] : 0.0f;
      }
    }
    Output::store<1>(arguments, coord.index, coord.count, sums);
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void sample(Arguments arguments) {
  Sample::run(arguments);
}
