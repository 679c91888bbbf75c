// Deformable attention: see op::SampleSum. A thread takes a few channels of one query.

#include "compiler/kernels/pointwise/bilinear.cuh"

struct SampleSum : Config {
  const Arguments& arguments;
  const ThreadCoord coord;
  Vector<float, ThreadCoord::kWidth> sums{};

  template <typename Level>
  void add_level() {
#pragma unroll(lesser(Level::kPoints, 6))
    for (int point = 0; point < Level::kPoints; ++point) {
      Index<4> at = coord.index;
      at.at[3] = point;
      const float x = fmaf(Level::Xs::load(arguments, at), Level::kScaleX, Level::kShiftX);
      const float y = fmaf(Level::Ys::load(arguments, at), Level::kScaleY, Level::kShiftY);
      at.at[3] += Level::kFirstPoint;
      add_sample<Level>(sums, arguments, coord, x, y, Weights::load(arguments, at));
    }
  }

  template <typename... Each>
  void run(List<Each...>) {
    wait_for_inputs();
    if (coord.exists) {
      (add_level<Each>(), ...);
      Output::store<1>(arguments, coord.index, coord.count, sums);
    }
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void sample_sum(Arguments arguments) {
  SampleSum{{}, arguments, Config::ThreadCoord()}.run(Config::Levels{});
}
