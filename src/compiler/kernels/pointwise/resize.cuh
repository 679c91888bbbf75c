// Separable resampling from tables: see op::Resize. Each entry of `Config::Axes` is Ints<axis,
// taps, slot of the source positions, slot of the weights>.

using ResizeCoord = Config::ThreadCoord;
using Samples = Vector<Config::Input::Value, ResizeCoord::kWidth>;

inline Samples resample(List<>, const Arguments& arguments, Config::Input::At index, int count) {
  return Config::Input::load<ResizeCoord::kAxis, ResizeCoord::kWidth>(arguments, index, count);
}

template <int kAxis, int kTaps, int kSources, int kWeights, typename... Rest>
Samples resample(List<Ints<kAxis, kTaps, kSources, kWeights>, Rest...>, const Arguments& arguments,
                 Config::Input::At index, int count) {
  const int first = index.at[kAxis] * kTaps;
  Samples sums{};
#pragma unroll(kTaps <= 4 ? kTaps : 1)
  for (int tap = first; tap < first + kTaps; ++tap) {
    index.at[kAxis] = static_cast<const int*>(arguments.addresses[kSources])[tap];
    const Samples samples = resample(List<Rest...>{}, arguments, index, count);
    if (Config::kOnlyCopies) {
      return samples;
    }
    const float weight = static_cast<const float*>(arguments.addresses[kWeights])[tap];
#pragma unroll
    for (int i = 0; i < ResizeCoord::kWidth; ++i) {
      sums.at[i] += weight * samples.at[i];
    }
  }
  return sums;
}

extern "C" __global__ __launch_bounds__(Config::kThreads) void resize(Arguments arguments) {
  const ResizeCoord coord;
  wait_for_inputs();
  if (coord.exists) {
    Config::Output::store<ResizeCoord::kAxis>(
        arguments, coord.index, coord.count,
        resample(Config::Axes{}, arguments, coord.index, coord.count));
  }
}
