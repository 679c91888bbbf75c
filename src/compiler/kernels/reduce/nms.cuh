// Non-maximum suppression (NMS) within a network. A block takes one class. In each round, its
// threads drop the boxes that overlap the last kept box, and find the best of the rest.

struct Nms : Config {
  using Box = Vector<float, 4>;
  /// Orders boxes by score, and then by earlier position. 0 stands for no box.
  using Key = unsigned long long;
  static constexpr int kIters = divide_up(kLength, kThreads);

  static Key key_for(float score, unsigned position) {
    const unsigned bits = __float_as_uint(score + 0.0f);  // The sum turns -0 into 0.
    return Key{bits ^ (bits >> 31 != 0 ? ~0U : 1U << 31)} << 32 | ~position;
  }

  static Key best_of_block(Key own) {
    __shared__ Key best;
    if (threadIdx.x == 0) {
      best = 0;
    }
    __syncthreads();
    if (own != 0) {
      atomicMax(&best, own);
    }
    __syncthreads();
    own = best;
    __syncthreads();
    return own;
  }

  /// Returns (min x, min y, max x, max y), whichever corner was stored first.
  static Box box_at(const Arguments& arguments, const Scores::At& row, int position) {
    const auto [a, b, c, d] = Boxes::load<2, 4>(arguments, {row.item, {row.at[0], position}}, 4).at;
    return {{fminf(a, c), fminf(b, d), fmaxf(a, c), fmaxf(b, d)}};
  }

  /// __fmul_rn prevents an FMA, so an IoU right at the threshold compares as on the CPU.
  static float area(float left, float top, float right, float bottom) {
    return __fmul_rn(fmaxf(right - left, 0.0f), fmaxf(bottom - top, 0.0f));
  }

  static float iou(const Box& one, const Box& other) {
    const float(&a)[4] = one.at;
    const float(&b)[4] = other.at;
    const float both =
        area(fmaxf(a[0], b[0]), fmaxf(a[1], b[1]), fminf(a[2], b[2]), fminf(a[3], b[3]));
    return both / (area(a[0], a[1], a[2], a[3]) + area(b[0], b[1], b[2], b[3]) - both);
  }

  static void run(const Arguments& arguments) {
    Scores::At index = RowCoord(0).index;
    unsigned dropped[divide_up(kIters, 32)] = {};
    wait_for_inputs();
    int last = -1;
    for (int taken = 0; taken < kCount; ++taken) {
      if (taken == 0 || last >= 0) {
        const Box kept = box_at(arguments, index, max(last, 0));
        Key own = 0;
        for (int iter = 0; iter < kIters; ++iter) {
          const int position = index.at[2] = iter * kThreads + threadIdx.x;
          if (position >= kLength || (dropped[iter / 32] >> iter % 32 & 1) != 0) {
            continue;
          }
          const float score = Scores::load(arguments, index);
          if (!(score > kScoreThreshold) || position == last ||
              (last >= 0 && iou(kept, box_at(arguments, index, position)) > kIouThreshold)) {
            dropped[iter / 32] |= 1U << iter % 32;
          } else {
            own = max(own, key_for(score, position));
          }
        }
        last = static_cast<int>(~best_of_block(own));
      }
      index.at[2] = taken;
      if (threadIdx.x == 0) {
        Output::store(arguments, index, last);
      }
    }
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void nms(Arguments arguments) {
  Nms::run(arguments);
}
