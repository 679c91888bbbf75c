// Deformable attention: see op::SampleSum. `kPointThreads` adjacent threads share the points of one
// query, for a few channels.

#include "compiler/kernels/pointwise/bilinear.cuh"

struct SampleSum : Config {
  static_assert(kPointThreads == 1 || kPointThreads == 4);

  const Arguments& arguments;
  const ThreadCoord coord;
  Vector<float, ThreadCoord::kWidth> sums{};

  template <typename Level>
  void add_level() {
#pragma unroll(Level::kPoints <= 2 * kPointThreads ? 2 : 1)
    for (int first = 0; first < Level::kPoints; first += kPointThreads) {
      Index<4> at = coord.index;
      at.at[3] = first + threadIdx.x % kPointThreads;
      if (at.at[3] >= Level::kPoints) {
        break;
      }
      const float x = fmaf(Level::Xs::load(arguments, at), Level::kScaleX, Level::kShiftX);
      const float y = fmaf(Level::Ys::load(arguments, at), Level::kScaleY, Level::kShiftY);
      at.at[3] += Level::kFirstPoint;
      add_sample<Level>(sums, arguments, coord, x, y, Weights::load(arguments, at));
    }
  }

  template <typename... Each>
  void run(List<Each...>) {
    wait_for_inputs();
    (add_level<Each>(), ...);
#pragma unroll
    for (int i = 0; i < ThreadCoord::kWidth && kPointThreads > 1; ++i) {
      sums.at[i] = row_sum(sums.at[i]);
    }
    if (coord.exists && coord.index.at[3] == 0) {
      Output::store<1>(arguments, coord.index, coord.count, sums);
    }
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void sample_sum(Arguments arguments) {
  SampleSum{{}, arguments, Config::ThreadCoord()}.run(Config::Levels{});
}
