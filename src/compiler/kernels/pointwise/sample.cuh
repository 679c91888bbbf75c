// Bilinear grid sampling. A thread takes a few channels of one sample.

#include "compiler/kernels/pointwise/bilinear.cuh"

extern "C" __global__ __launch_bounds__(Config::kThreads) void sample(Arguments arguments) {
  const Config::ThreadCoord coord;
  wait_for_inputs();
  if (coord.exists) {
    Vector<float, Config::ThreadCoord::kWidth> sums{};
    add_sample<Config>(sums, arguments, coord, Config::Xs::load(arguments, coord.index),
                       Config::Ys::load(arguments, coord.index), 1);
    Config::Output::store<1>(arguments, coord.index, coord.count, sums);
  }
}
