#include "compiler/kernels/reduce/row.cuh"

extern "C" __global__ __launch_bounds__(Config::kThreads) void normalize(Arguments arguments) {
  const Row row(arguments);
  // Two passes: the mean of the squares less the square of the mean loses a small variance.
  const float mean = row.sum(arguments, [](float x, int) { return x; }) / Config::kLength;
  const float squares = row.sum(arguments, [&](float x, int) { return (x - mean) * (x - mean); });
  const float scale = rsqrtf(squares / Config::kLength + Config::kEpsilon);
  row.transform(arguments, [&](float x) { return (x - mean) * scale; });
}
