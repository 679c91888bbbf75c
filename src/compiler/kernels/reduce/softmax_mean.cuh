// The softmax-weighted mean of constants along one axis, as in YOLOv8's DFL box head.

#include "compiler/kernels/reduce/row.cuh"

extern "C" __global__ __launch_bounds__(Config::kThreads) void softmax_mean(Arguments arguments) {
  const Row row(arguments);
  const float maximum = row.maximum(arguments);
  const float total = row.sum(arguments, [&](float x, int) { return __expf(x - maximum); });
  const float weighted = row.sum(arguments, [&](float x, int position) {
    return __expf(x - maximum) * Config::Weights::load(arguments, {0, {position}});
  });
  if (row.writes_result()) {
    Config::Output::store(arguments, row.coord.index, weighted / total);
  }
}
