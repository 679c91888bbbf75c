#include "compiler/kernels/reduce/row.cuh"

extern "C" __global__ __launch_bounds__(Config::kThreads) void softmax(Arguments arguments) {
  const Row row(arguments);
  const float maximum = row.maximum(arguments);
  const float scale = 1.0f / row.sum(arguments, [&](float x, int) { return __expf(x - maximum); });
  row.transform(arguments, [&](float x) { return __expf(x - maximum) * scale; });
}
