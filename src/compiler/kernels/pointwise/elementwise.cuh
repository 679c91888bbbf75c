// A fused expression, or a copy from one layout to another.

extern "C" __global__ __launch_bounds__(Config::kThreads) void elementwise(Arguments arguments) {
  using Coord = Config::ThreadCoord;
  const Coord coord;
  wait_for_inputs();
  if (coord.exists) {
    const auto results = evaluate<Config, Coord::kAxis, Coord::kWidth>(
        Config::Operands{}, arguments, coord.index, coord.count);
    Config::Output::store<Coord::kAxis>(arguments, coord.index, coord.count, results);
  }
}
