// Maximum and average pooling. A thread takes a few channels of one output pixel.

struct Pool : Config {
  static constexpr int kWidth = ThreadSite::kWidth;

  static void run(const Arguments& arguments) {
    const ThreadSite site;
    wait_for_inputs();
    if (!site.exists) {
      return;
    }
    Vector<float, kWidth> pooled;
#pragma unroll
    for (float& value : pooled.at) {
      value = kTakesMaximum ? -kInfinity : 0.0f;
    }
    int counted = 0;
    Input::At from = site.index;
#pragma unroll(kWindowY* kWindowX <= 25 ? kWindowY : 1)
    for (int row = 0; row < kWindowY; ++row) {
#pragma unroll(kWindowX <= 16 ? kWindowX : 4)
      for (int column = 0; column < kWindowX; ++column) {
        const int y = site.index.at[2] * kStrideY - kPadY + row * kDilationY;
        const int x = site.index.at[3] * kStrideX - kPadX + column * kDilationX;
        const bool inside = y >= 0 && y < kInputHeight && x >= 0 && x < kInputWidth;
        counted += kCountsPadding ? y < kPaddedBottom && x < kPaddedRight : inside;
        // Loads that no branch guards can all be in flight at once.
        from.at[2] = inside ? y : 0;
        from.at[3] = inside ? x : 0;
        const auto values = Input::load<1, kWidth>(arguments, from, site.count);
#pragma unroll
        for (int i = 0; i < kWidth; ++i) {
          if (inside) {
            pooled.at[i] =
                kTakesMaximum ? fmaxf(pooled.at[i], values.at[i]) : pooled.at[i] + values.at[i];
          }
        }
      }
    }
    const float scale = kTakesMaximum ? 1.0f : 1.0f / max(counted, 1);
#pragma unroll
    for (float& value : pooled.at) {
      value *= scale;
    }
    Output::store<1>(arguments, site.index, site.count, pooled);
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void pool(Arguments arguments) {
  Pool::run(arguments);
}
