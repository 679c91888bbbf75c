// The best `kCount` elements of a row, sorted. A block takes one row. It finds the last of them by
// bisection, collects them, and gives each its place by counting those that beat it.

struct TopK : Config {
  using Bits = unsigned long long;
  static constexpr int kKeyBits = kSame<Input::Value, Int64> ? 64 : 32;

  const Arguments& arguments;
  const RowSite site{0};

  Input::At along_row(int position) const {
    Input::At index = site.index;
    index.at[kAxis] = position;
    return index;
  }

  /// Better elements have greater keys.
  Bits key_at(int position) const {
    constexpr Bits kSign = Bits{1} << (kKeyBits - 1);
    constexpr Bits kAll = kSign | (kSign - 1);
    const Input::Value value = Input::load(arguments, along_row(position));
    Bits key = (static_cast<Bits>(value) & kAll) ^ kSign;
    if (kSame<Input::Value, float>) {
      const Bits bits = __float_as_uint(value + 0.0f);  // The sum turns -0 into 0.
      key = bits ^ ((bits & kSign) != 0 ? kAll : kSign);
    }
    return kLargest ? key : key ^ kAll;
  }

  template <typename Test>
  int count_where(Test test) const {
    __shared__ int total;
    int own = 0;
    for (int position = threadIdx.x; position < kLength; position += kThreads) {
      own += test(key_at(position), position);
    }
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2) {
      own += __shfl_xor_sync(~0U, own, distance);
    }
    if (threadIdx.x == 0) {
      total = 0;
    }
    __syncthreads();
    if (threadIdx.x % 32 == 0) {
      atomicAdd(&total, own);
    }
    __syncthreads();
    const int result = total;
    __syncthreads();
    return result;
  }

  /// Fills `chosen` with the positions of the best, in any order.
  void choose(int* chosen) const {
    Bits least = 0;  // The greatest key that kCount elements reach.
    for (int bit = kKeyBits - 1; bit >= 0; --bit) {
      const Bits trial = least | Bits{1} << bit;
      least = count_where([&](Bits key, int) { return key >= trial; }) >= kCount ? trial : least;
    }
    const auto is_chosen = [&](Bits key, int position, int last_tie) {
      return key > least || (key == least && position <= last_tie);
    };
    int last_tie = 0;  // Of equal elements, the first are taken.
    for (int bit = 31 - __clz(kLength); bit >= 0; --bit) {
      const int trial = last_tie | 1 << bit;
      const int taken = count_where([&](Bits key, int at) { return is_chosen(key, at, trial); });
      last_tie = taken <= kCount ? trial : last_tie;
    }

    __shared__ int filled;
    if (threadIdx.x == 0) {
      filled = 0;
    }
    __syncthreads();
    for (int position = threadIdx.x; position < kLength; position += kThreads) {
      if (is_chosen(key_at(position), position, last_tie)) {
        chosen[atomicAdd(&filled, 1)] = position;
      }
    }
    __syncthreads();
  }

  void run() const {
    __shared__ int chosen[kChoosesFirst ? kCount : 1];
    constexpr int kRivals = kChoosesFirst ? kCount : kLength;
    wait_for_inputs();
    if (kChoosesFirst) {
      choose(chosen);
    }
    for (int i = threadIdx.x; i < kRivals; i += kThreads) {
      const int position = kChoosesFirst ? chosen[i] : i;
      const Bits key = key_at(position);
      int place = 0;
      for (int j = 0; j < kRivals; ++j) {
        const int rival = kChoosesFirst ? chosen[j] : j;
        const Bits rival_key = key_at(rival);
        place += rival_key > key || (rival_key == key && rival < position);
      }
      if (place < kCount) {
        Values::store(arguments, along_row(place), Input::load(arguments, along_row(position)));
        Positions::store(arguments, along_row(place), position);
      }
    }
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void top_k(Arguments arguments) {
  TopK{{}, arguments}.run();
}
