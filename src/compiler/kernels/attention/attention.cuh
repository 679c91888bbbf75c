// Fused attention with an online softmax. A warp takes 16 queries and loops over tiles of keys.
// Scores stay in registers from one mma to the next. Scores, maxima and sums are float32. When
// there are few queries, `kKeyWarps` warps split each tile of keys.

#include "compiler/kernels/attention/tile.cuh"

class Attention : Config {
 public:
  explicit Attention(const Arguments& arguments) : arguments_(arguments) {
    corner_.at[kRow] *= kBlockRows;
  }

  void run() {
    wait_for_inputs();
    queries().start_load<Queries, kRow, kColumn>(arguments_, corner_, kRows - corner_.at[kRow],
                                                 kDepth);
    start_keys(0);
#pragma unroll 1
    for (int tile = 0; tile * kBlockKeys < kKeys; ++tile) {
      // With one tile, the V matrix may still be loading while the scores are computed.
      wait_for_copies<kHasOneTile ? 1 : 0>();
      if ((tile + 1) * kBlockKeys < kKeys) {
        start_keys(tile + 1);
      }
      Scores scores = {};
      multiply_rows(scores, queries(), warp_row(), keys(tile), warp_key());
      scale_and_mask(scores, tile);
      exponentiate(scores);
      if constexpr (kHasOneTile) {
        wait_for_copies<0>();
      }
      add_values(scores, values(tile));
    }
#pragma unroll
    for (float& total : totals_) {
      total = across_row(total, [](float a, float b) { return a + b; });
    }
    corner_.at[kRow] += warp_row();
    if constexpr (kKeyWarps == 1) {
      finish(sums_, 0);
    } else {
      join_key_warps();
    }
  }

 private:
  static constexpr int kRow = TileCoord::kRank - 2;
  static constexpr int kColumn = TileCoord::kRank - 1;
  static constexpr int kRowThreads = kThreads / kKeyWarps;
  static constexpr int kBlockRows = kRowThreads / 32 * 16;
  static constexpr int kBlockKeys = kKeyWarps * kWarpKeys;
  static constexpr bool kHasOneTile = kBlockKeys >= kKeys;
  using QueryTile = Tile<kBlockRows, kDepth>;
  using KeyTile = Tile<kBlockKeys, kDepth>;
  using ValueTile = Tile<kBlockKeys, kValueDepth>;
  static constexpr int kValueFragments = ValueTile::kKSteps * ValueTile::kPerVector / 4;
  /// Element i of a fragment is in the lane's row i / 2: see Fp16Math.
  using Scores = float[kWarpKeys / 8][4];

  static int warp_row() { return threadIdx.x % kRowThreads / 32 * 16; }
  static int key_warp() { return threadIdx.x / kRowThreads % kKeyWarps; }
  static int warp_key() { return key_warp() * kWarpKeys; }
  static int lane_row() { return threadIdx.x % 32 / 4; }
  static int lane_column() { return threadIdx.x % 4 * 2; }

  static QueryTile queries() { return {shared_vectors}; }
  static KeyTile keys(int tile) {
    return {shared_vectors + QueryTile::kVectors +
            tile % 2 * (KeyTile::kVectors + ValueTile::kVectors)};
  }
  static ValueTile values(int tile) { return {keys(tile).vectors + KeyTile::kVectors}; }

  /// Reduces `x` over the four neighbouring lanes that hold one row of scores.
  template <typename Join>
  static float across_row(float x, Join join) {
    x = join(x, __shfl_xor_sync(~0U, x, 1));
    return join(x, __shfl_xor_sync(~0U, x, 2));
  }

  void start_keys(int tile) const {
    Output::At from = corner_;
    from.at[kRow] = tile * kBlockKeys;
    const int left = kKeys - from.at[kRow];
    keys(tile).start_load<Keys, kRow, kColumn>(arguments_, from, left, kDepth);
    commit_copies();
    values(tile).start_load<Values, kRow, kColumn>(arguments_, from, left, kValueDepth);
    commit_copies();
  }

  void scale_and_mask(Scores& scores, int tile) const {
#pragma unroll
    for (int n = 0; n < kWarpKeys / 8; ++n) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int key = tile * kBlockKeys + warp_key() + 8 * n + lane_column() + i % 2;
        Output::At at = corner_;
        at.at[kRow] = min(at.at[kRow] + warp_row() + lane_row() + i / 2 * 8, kRows - 1);
        at.at[kColumn] = min(key, kKeys - 1);
        const float score = kHasBias ? fmaf(scores[n][i], kScale, Bias::load(arguments_, at))
                                     : scores[n][i] * kScale;
        scores[n][i] = kKeys % kBlockKeys == 0 || key < kKeys ? score : -kInfinity;
      }
    }
  }

  /// __expf spends most of its time on results below 2^-126, which do not matter here.
  static float exp_of(float x) {
    x *= 1.44269504f;
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }

  static float base_for(float top) { return top == -kInfinity ? 0.0f : top; }

  /// Rescales the running sums of `row` to a new maximum. Returns what to subtract from later
  /// scores.
  float raise_maximum(int row, float candidate) {
    const float top = fmaxf(maxima_[row], candidate);
    const float base = base_for(top);
    const float shrink = exp_of(maxima_[row] - base);
    maxima_[row] = top;
    totals_[row] *= shrink;
#pragma unroll
    for (auto& fragment : sums_) {
      fragment[2 * row] *= shrink;
      fragment[2 * row + 1] *= shrink;
    }
    return base;
  }

  void exponentiate(Scores& scores) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float top = -kInfinity;
#pragma unroll
      for (const auto& fragment : scores) {
        top = fmaxf(top, fmaxf(fragment[2 * row], fragment[2 * row + 1]));
      }
      const float base =
          raise_maximum(row, across_row(top, [](float a, float b) { return fmaxf(a, b); }));
#pragma unroll
      for (int i = 2 * row; i < 2 * row + 2; ++i) {
#pragma unroll
        for (auto& fragment : scores) {
          fragment[i] = exp_of(fragment[i] - base);
          totals_[row] += fragment[i];
        }
      }
    }
  }

  template <typename Tile>
  void add_values(const Scores& weights, Tile tile) {
    if constexpr (kSame<typename Tile::Element, Half>) {
#pragma unroll
      for (int k = 0; k < kWarpKeys / 8; k += 2) {
        const float(&w)[4] = weights[k];
        const float(&next)[4] = weights[k + 1];
        const uint4 a{pack_halves(w[0], w[1]), pack_halves(w[2], w[3]),
                      pack_halves(next[0], next[1]), pack_halves(next[2], next[3])};
#pragma unroll
        for (int k_step = 0; k_step < Tile::kKSteps; ++k_step) {
          const uint4 b = load_columns(tile.address(warp_key() + 8 * k, k_step));
          Math::multiply(sums_[2 * k_step], a, b.x, b.y);
          Math::multiply(sums_[2 * k_step + 1], a, b.z, b.w);
        }
      }
    } else {
      // The mma expects depths t and t + 4 from a lane that holds keys 2t and 2t + 1. Any order of
      // keys is valid if the values use the same order.
#pragma unroll
      for (int k = 0; k < kWarpKeys / 8; ++k) {
        const float(&w)[4] = weights[k];
        const auto a = bit_cast<uint4>(float4{w[0], w[2], w[1], w[3]});
        const int key = warp_key() + 8 * k + lane_column();
#pragma unroll
        for (int n = 0; n < kValueFragments; ++n) {
          Math::multiply(sums_[n], a, __float_as_uint(tile.at(key, 8 * n + lane_row())),
                         __float_as_uint(tile.at(key + 1, 8 * n + lane_row())));
        }
      }
    }
  }

  /// Merges the partial results of the warps that split the keys. Each warp stores some columns.
  void join_key_warps() {
    constexpr int kShare = divide_up(kValueFragments, kKeyWarps);
    const auto part = [](int warp, int i) -> float4& {
      return reinterpret_cast<float4&>(
          shared_vectors[(warp * (kValueFragments + 1) + i) * kRowThreads +
                         threadIdx.x % kRowThreads]);
    };
    __syncthreads();  // The partial results overwrite the tiles.
    part(key_warp(), kValueFragments) = {maxima_[0], maxima_[1], totals_[0], totals_[1]};
#pragma unroll
    for (int n = 0; n < kValueFragments; ++n) {
      part(key_warp(), n) = {sums_[n][0], sums_[n][1], sums_[n][2], sums_[n][3]};
    }
    __syncthreads();
    const int first = key_warp() * kShare;
    if (first >= kValueFragments) {
      return;
    }

    Vector<float, 4> rows[kKeyWarps];
#pragma unroll
    for (int warp = 0; warp < kKeyWarps; ++warp) {
      rows[warp] = bit_cast<Vector<float, 4>>(float4(part(warp, kValueFragments)));
      maxima_[0] = fmaxf(maxima_[0], rows[warp].at[0]);
      maxima_[1] = fmaxf(maxima_[1], rows[warp].at[1]);
    }
    float sums[kShare][4] = {};
    totals_[0] = totals_[1] = 0;
#pragma unroll
    for (int warp = 0; warp < kKeyWarps; ++warp) {
      float shares[2];
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        shares[row] = exp_of(rows[warp].at[row] - base_for(maxima_[row]));
        totals_[row] += shares[row] * rows[warp].at[2 + row];
      }
#pragma unroll
      for (int n = 0; n < kShare; ++n) {
        const auto some =
            bit_cast<Vector<float, 4>>(float4(part(warp, min(first + n, kValueFragments - 1))));
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          sums[n][i] += shares[i / 2] * some.at[i];
        }
      }
    }
    finish(sums, 8 * first);
  }

  template <int kFragments>
  void finish(float (&sums)[kFragments][4], int first_column) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const float share = totals_[row] == 0 ? 0.0f : __fdividef(1.0f, totals_[row]);
#pragma unroll
      for (auto& fragment : sums) {
        fragment[2 * row] *= share;
        fragment[2 * row + 1] *= share;
      }
    }
    corner_.at[kColumn] = first_column;
    store_rows(arguments_, sums, corner_, kRows - corner_.at[kRow], kValueDepth - first_column);
  }

  const Arguments& arguments_;
  Output::At corner_ = TileCoord(0).index;
  float maxima_[2] = {-kInfinity, -kInfinity};
  float totals_[2] = {};  ///< Softmax denominators; per lane until the last tile is done.
  float sums_[kValueFragments][4] = {};
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void attention(Arguments arguments) {
  Attention(arguments).run();
}
