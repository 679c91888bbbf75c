#pragma once

/// Adds `share` times a bilinear sample of `Level::Input`, with zero padding, to the thread's sums.
template <typename Level, int kWidth>
void add_sample(Vector<float, kWidth>& sums, const Arguments& arguments,
                const Config::ThreadCoord& coord, float x, float y, float share) {
#pragma unroll
  for (int tap = 0; tap < 4; ++tap) {
    const float row = floorf(y) + tap / 2;
    const float column = floorf(x) + tap % 2;
    const bool inside =
        row >= 0 && row < Level::kInputHeight && column >= 0 && column < Level::kInputWidth;
    // Clamped coordinates avoid a branch, so all loads can be in flight at once.
    Index<4> from = coord.index;
    from.at[2] = inside ? row : 0;
    from.at[3] = inside ? column : 0;
    const auto values = Level::Input::template load<1, kWidth>(arguments, from, coord.count);
    const float weight = share * (1 - fabsf(y - row)) * (1 - fabsf(x - column));
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      sums.at[i] = inside ? fmaf(weight, values.at[i], sums.at[i]) : sums.at[i];
    }
  }
}
