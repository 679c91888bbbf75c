struct Pad : Config {
  static constexpr int kAxis = ThreadCoord::kAxis;
  static constexpr int kWidth = ThreadCoord::kWidth;

  static bool is_inside(const Input::At& from) {
    bool inside = true;
#pragma unroll
    for (int axis = 0; axis < ThreadCoord::kRank; ++axis) {
      inside &= from.at[axis] >= 0 && from.at[axis] < InputExtents::at(axis);
    }
    return inside;
  }

  static void run(const Arguments& arguments) {
    const ThreadCoord coord;
    Input::At from = coord.index;
#pragma unroll
    for (int axis = 0; axis < ThreadCoord::kRank; ++axis) {
      from.at[axis] -= Before::at(axis);
    }
    wait_for_inputs();
    if (!coord.exists) {
      return;
    }
    Vector<Input::Value, kWidth> values;
    if (!kPadsVectorAxis && is_inside(from)) {
      values = Input::load<kAxis, kWidth>(arguments, from, coord.count);
    } else {
#pragma unroll
      for (int i = 0; i < kWidth; ++i, ++from.at[kAxis]) {
        values.at[i] = kPadsVectorAxis && is_inside(from) ? Input::load(arguments, from) : kFill;
      }
    }
    Output::store<kAxis>(arguments, coord.index, coord.count, values);
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void pad(Arguments arguments) {
  Pad::run(arguments);
}
