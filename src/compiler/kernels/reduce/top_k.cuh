// TopK, with one block per row. A radix select finds the `kCount`-th best key, a byte at a time.
// The block then collects the best elements, and ranks each by counting those that beat it.

struct TopK : Config {
  using Bits = unsigned long long;
  static constexpr int kKeyBits = kSame<Input::Value, Int64> ? 64 : 32;

  const Arguments& arguments;
  const RowCoord coord{0};

  Input::At along_row(int position) const {
    Input::At index = coord.index;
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

  /// The k-th greatest key, and how many of the keys equal to it belong in the top k. If that is
  /// `kAllTies`, the top k are simply the keys from `value` on, which need not be a key itself.
  struct Threshold {
    Bits value;
    int wanted;
  };
  static constexpr int kAllTies = 0;

  /// Radix-selects the `wanted`-th greatest key of `kBytes` bytes. `offer(position, count)` calls
  /// `count` with the key at `position`, or does nothing to exclude it.
  template <int kBytes, typename Offer>
  static Threshold find_threshold(int wanted, Offer offer) {
    __shared__ int histogram[256];
    __shared__ Threshold found;
    Threshold known{0, wanted};
#pragma unroll 1
    for (int shift = 8 * (kBytes - 1); shift >= 0 && known.wanted != kAllTies; shift -= 8) {
      for (int digit = threadIdx.x; digit < 256; digit += kThreads) {
        histogram[digit] = 0;
      }
      __syncthreads();
#pragma unroll 4
      for (int position = threadIdx.x; position < kLength; position += kThreads) {
        offer(position, [&](Bits number) {
          if ((number ^ known.value) >> shift < 256) {
            atomicAdd(&histogram[(number >> shift) % 256], 1);
          }
        });
      }
      __syncthreads();
      if (threadIdx.x < 32) {
        // Each lane sums 8 histogram bins, from the top down.
        const int top = 255 - 8 * threadIdx.x;
        int own = 0;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          own += histogram[top - i];
        }
        int above = sum_before_lane(own);
#pragma unroll
        for (int i = 0; i < 8; above += histogram[top - i++]) {
          if (above < known.wanted && known.wanted <= above + histogram[top - i]) {
            const int rest = known.wanted - above;
            found = {known.value | static_cast<Bits>(top - i) << shift,
                     rest == histogram[top - i] ? kAllTies : rest};
          }
        }
      }
      __syncthreads();
      known = found;
    }
    return known;
  }

  static int sum_before_lane(int own) {
    int sum = own;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const int before = __shfl_up_sync(~0U, sum, distance);
      sum += threadIdx.x >= distance ? before : 0;
    }
    return sum - own;
  }

  /// Fills `chosen` with the positions of the best `kCount` elements, in any order.
  void choose(int* chosen) const {
    __shared__ int filled;
    if (threadIdx.x == 0) {
      filled = 0;
    }
    constexpr int kPositionBytes = kLength < (1 << 16) ? 2 : 4;
    const Threshold keys = find_threshold<kKeyBits / 8>(
        kCount, [&](int position, auto count) { count(key_at(position)); });
    // Ties go to the earliest positions.
    const Threshold ties =
        find_threshold<kPositionBytes>(keys.wanted, [&](int position, auto count) {
          if (key_at(position) == keys.value) {
            count(kLength - position);
          }
        });
    for (int position = threadIdx.x; position < kLength; position += kThreads) {
      const Bits key = key_at(position);
      if (key > keys.value || (key == keys.value && kLength - position >= ties.value)) {
        chosen[atomicAdd(&filled, 1)] = position;
      }
    }
    __syncthreads();
  }

  void run() const {
    constexpr int kCandidates = kChoosesFirst ? kCount : kLength;
    constexpr bool kHoldsKeys = kCandidates <= 2048;
    constexpr bool kKeysHavePositions = kHoldsKeys && kKeyBits == 32;  // Then no two are equal.
    __shared__ int chosen[kChoosesFirst ? kCount : 1];
    __shared__ Bits keys[kHoldsKeys ? kCandidates : 1];
    const auto position_of = [&](int candidate) {
      return kChoosesFirst ? chosen[candidate] : candidate;
    };
    const auto key_of = [&](int candidate) {
      return kHoldsKeys ? keys[candidate] : key_at(position_of(candidate));
    };
    wait_for_inputs();
    if (kChoosesFirst) {
      choose(chosen);
    }
    for (int i = threadIdx.x; kHoldsKeys && i < kCandidates; i += kThreads) {
      const int position = position_of(i);
      keys[i] =
          kKeysHavePositions ? key_at(position) << 32 | (kLength - position) : key_at(position);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < kCandidates; i += kThreads) {
      const int position = position_of(i);
      const Bits key = key_of(i);
      int place = 0;
#pragma unroll 8
      for (int j = 0; j < kCandidates; ++j) {
        const Bits other = key_of(j);
        place +=
            (other > key) | (!kKeysHavePositions && (other == key) & (position_of(j) < position));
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
