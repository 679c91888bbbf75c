// Layer normalisation along one axis. The epilogue applies the scale and bias.

#include "compiler/kernels/reduce/row.cuh"

extern "C" __global__ __launch_bounds__(Config::kThreads) void normalize(Arguments arguments) {
  const Row row(arguments);
  // Two passes, since E[x^2] - E[x]^2 loses a small variance to cancellation.
  const float mean = row.sum(arguments, [](float x, int) { return x; }) / Config::kLength;
  const float squares = row.sum(arguments, [&](float x, int) { return (x - mean) * (x - mean); });
  const float scale = rsqrtf(squares / Config::kLength + Config::kEpsilon);
  row.transform(arguments, [&](float x) { return (x - mean) * scale; });
}
