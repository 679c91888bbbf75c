extern "C" __global__ __launch_bounds__(Config::kThreads) void gather(Arguments arguments) {
  const Config::ThreadCoord coord;
  wait_for_inputs();
  if (coord.exists) {
    constexpr Int64 kExtent = Config::kExtent;
    const Int64 position = Config::Positions::load(arguments, coord.index);
    Config::Input::At from = coord.index;
    from.at[Config::kAxis] =
        min(max(position < 0 ? position + kExtent : position, 0LL), kExtent - 1);
    Config::Output::store(arguments, coord.index, Config::Input::load(arguments, from));
  }
}
