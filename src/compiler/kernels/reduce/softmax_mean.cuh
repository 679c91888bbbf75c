#include "compiler/kernels/reduce/row.cuh"

extern "C" __global__ __launch_bounds__(Config::kThreads) void softmax_mean(Arguments arguments) {
  const Row row(arguments);
  const float most = row.maximum(arguments);
  const float total = row.sum(arguments, [&](float x, int) { return __expf(x - most); });
  const float weighted = row.sum(arguments, [&](float x, int position) {
    return __expf(x - most) * Config::Weights::load(arguments, {0, {position}});
  });
  if (row.writes_result()) {
    Config::Output::store(arguments, row.site.index, weighted / total);
  }
}
