// Scatter: copies a tensor and applies updates along one axis. `kLineThreads` threads interleave on
// each line. Each reads all updates and applies its own, in order and without atomics.

struct Scatter : Config {
  static bool has_updates(const Output::At& index) {
    bool inside = true;
#pragma unroll
    for (int axis = 0; axis < ThreadCoord::kRank; ++axis) {
      inside &= axis == kAxis || index.at[axis] < UpdateExtents::at(axis);
    }
    return inside;
  }

  static void run(const Arguments& arguments) {
    const ThreadCoord coord;
    const int rank = coord.index.at[kAxis];
    wait_for_inputs();
    if (!coord.exists) {
      return;
    }
    Output::At to = coord.index;
    for (; to.at[kAxis] < kExtent; to.at[kAxis] += kLineThreads) {
      Output::store(arguments, to, Input::load(arguments, to));
    }
    Output::At from = coord.index;
    const int count = has_updates(from) ? UpdateExtents::at(kAxis) : 0;
    for (from.at[kAxis] = 0; from.at[kAxis] < count; ++from.at[kAxis]) {
      const Int64 given = Positions::load(arguments, from);
      const Int64 position = given < 0 ? given + kExtent : given;
      to.at[kAxis] = position;
      if (position >= 0 && position < kExtent && to.at[kAxis] % kLineThreads == rank) {
        Output::store(arguments, to,
                      apply(Output::load(arguments, to), Updates::load(arguments, from)));
      }
    }
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void scatter(Arguments arguments) {
  Scatter::run(arguments);
}
