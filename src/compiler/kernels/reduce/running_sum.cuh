// CumSum as a warp scan. A warp takes one row, 32 elements at a time.

extern "C" __global__ __launch_bounds__(Config::kThreads) void running_sum(Arguments arguments) {
  using Sum = decltype(+Config::Input::Value{});
  const Config::RowCoord coord(threadIdx.x / 32);
  const int lane = threadIdx.x % 32;
  wait_for_inputs();
  Config::Input::At index = coord.index;
  Sum before = 0;
  for (int first = 0; coord.exists && first < Config::kLength; first += 32) {
    index.at[Config::kAxis] = first + lane;
    const bool exists = first + lane < Config::kLength;
    Sum sum = exists ? Config::Input::load(arguments, index) : 0;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const Sum earlier = __shfl_up_sync(~0U, sum, distance);
      sum += lane >= distance ? earlier : 0;
    }
    sum += before;
    if (exists) {
      Config::Output::store(arguments, index, sum);
    }
    before = __shfl_sync(~0U, sum, 31);
  }
}
