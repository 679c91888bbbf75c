// A product of two tensors with any strides, in FP32. A block computes a 64x64 tile of the result,
// and a thread 4x4 of that. Products with constant weights are convolutions instead.

struct MatMul : Config {
  static constexpr int kTile = 64;
  static constexpr int kSlab = 16;
  static constexpr int kRow = TileSite::kRank - 2;
  static constexpr int kColumn = TileSite::kRank - 1;
  /// Padded against bank conflicts, by an amount that keeps rows aligned for 16-byte loads.
  using Slab = float[kSlab][kTile + 4];

  /// Copies `kSlab` steps along `kInner` by `kTile` along `kOuter`, from `corner`.
  template <typename Matrix, int kInner, int kOuter, int kOuterExtent>
  static void load(const Arguments& arguments, const Output::At& corner, int depth, Slab& slab) {
    constexpr bool kInnerIsAdjacent = Matrix::stride(kInner) == 1;
#pragma unroll
    for (int first = 0; first < kSlab * kTile; first += kThreads) {
      const int i = first + threadIdx.x;
      const int inner = kInnerIsAdjacent ? i % kSlab : i / kTile;
      const int outer = kInnerIsAdjacent ? i / kSlab : i % kTile;
      Output::At index = corner;
      index.at[kInner] = depth + inner;
      index.at[kOuter] += outer;
      const bool exists = index.at[kInner] < kDepth && index.at[kOuter] < kOuterExtent;
      slab[inner][outer] = exists ? Matrix::load(arguments, index) : 0.0f;
    }
  }

  static void run(const Arguments& arguments) {
    __shared__ alignas(16) Slab left;
    __shared__ alignas(16) Slab right;
    Output::At corner = TileSite(0).index;
    corner.at[kRow] *= kTile;
    corner.at[kColumn] *= kTile;
    const int row = threadIdx.x / 16 * 4;
    const int column = threadIdx.x % 16 * 4;
    wait_for_inputs();

    Vector<float, 4> sums[4] = {};
    for (int depth = 0; depth < kDepth; depth += kSlab) {
      load<Left, kColumn, kRow, kRows>(arguments, corner, depth, left);
      load<Right, kRow, kColumn, kColumns>(arguments, corner, depth, right);
      __syncthreads();
#pragma unroll
      for (int k = 0; k < kSlab; ++k) {
#pragma unroll
        for (int i = 0; i < 16; ++i) {
          sums[i / 4].at[i % 4] += left[k][row + i / 4] * right[k][column + i % 4];
        }
      }
      __syncthreads();
    }

    Output::At to = corner;
    to.at[kRow] += row;
    to.at[kColumn] += column;
#pragma unroll
    for (int i = 0; i < 4; ++i, ++to.at[kRow]) {
      if (to.at[kRow] < kRows) {
        Output::store<kColumn>(arguments, to, min(4, kColumns - to.at[kColumn]), sums[i]);
      }
    }
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void matmul(Arguments arguments) {
  MatMul::run(arguments);
}
