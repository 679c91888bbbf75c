// Reduces each row with `Config::apply`, starting from `Config::kIdentity`.

#include "compiler/kernels/reduce/row.cuh"

extern "C" __global__ __launch_bounds__(Config::kThreads) void reduce(Arguments arguments) {
  using Value = Config::Input::Value;
  const Row row(arguments);
  const Value total = row.fold(
      arguments, Config::kIdentity, [](Value a, Value b, int) { return Config::apply(a, b); },
      [](Value a, Value b) { return Config::apply(a, b); });
  if (row.writes_result()) {
    Config::Output::store(arguments, row.coord.index, total / Config::kDivisor);
  }
}
