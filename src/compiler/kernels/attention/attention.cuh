// Fused attention with an online softmax. A warp takes 16 queries and loops over tiles of keys.
// Scores stay in registers from one mma to the next. Scores, maxima and sums are float32. When
// there are few queries, `kKeyWarps` warps split each tile of keys.

#include "compiler/kernels/attention/online_softmax.cuh"
#include "compiler/kernels/attention/tile.cuh"

/// A View [windows, heads, tokens, features] whose tokens are looked up: see op::Attention::tokens.
template <typename Stored, typename Layer = Config>
struct InWindows : Stored {
  using At = typename Stored::At;

  static At find(const Arguments& arguments, At index) {
    const unsigned token = __ldg(static_cast<const int*>(arguments.addresses[Layer::kTokensSlot]) +
                                 index.at[0] * Layer::kRows + index.at[2]);
    index.at[0] = token / Layer::kRows;
    index.at[2] = token % Layer::kRows;
    return index;
  }

  static auto* address(const Arguments& arguments, const At& index) {
    return Stored::address(arguments, find(arguments, index));
  }

  template <int kAxis, int kWidth>
  static auto load(const Arguments& arguments, const At& index, int count) {
    return Stored::template load<kAxis, kWidth>(arguments, find(arguments, index), count);
  }

  template <int kAxis, int kWidth>
  static void store(const Arguments& arguments, const At& index, int count,
                    const Vector<float, kWidth>& values) {
    Stored::template store<kAxis>(arguments, find(arguments, index), count, values);
  }
};

template <typename Stored>
using Tokens = Choice<Config::kHasWindows, InWindows<Stored>, Stored>;

class Attention : Config {
 public:
  explicit Attention(const Arguments& arguments) : arguments_(arguments) {
    corner_.at[kRow] *= kBlockRows;
  }

  void run() {
    wait_for_inputs();
    queries().start_load<Tokens<Queries>, kRow, kColumn>(arguments_, corner_,
                                                         kRows - corner_.at[kRow], kDepth);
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
      softmax_.rescale(
          softmax_.exponentiate(scores, arguments_, warp_corner(), tile * kBlockKeys + warp_key()));
      if constexpr (kHasOneTile) {
        wait_for_copies<0>();
      }
      add_values(scores, values(tile));
    }
    softmax_.add_up_rows();
    if constexpr (kKeyWarps == 1) {
      softmax_.store<Tokens<Output>>(arguments_, softmax_.sums, warp_corner());
    } else {
      softmax_.join_and_store<Tokens<Output>, kKeyWarps, kRowThreads>(
          arguments_, warp_corner(), reinterpret_cast<float4*>(shared_vectors),
          [] { __syncthreads(); });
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
  using Softmax =
      OnlineSoftmax<kValueFragments, divide_up(kKeys, kBlockKeys) * kBlockKeys, kWarpKeys>;
  using Scores = Softmax::Scores;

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

  Output::At warp_corner() const {
    Output::At corner = corner_;
    corner.at[kRow] += warp_row();
    return corner;
  }

  void start_keys(int tile) const {
    Output::At from = corner_;
    from.at[kRow] = tile * kBlockKeys;
    const int left = kKeys - from.at[kRow];
    keys(tile).start_load<Tokens<Keys>, kRow, kColumn>(arguments_, from, left, kDepth);
    commit_copies();
    values(tile).start_load<Tokens<Values>, kRow, kColumn>(arguments_, from, left, kValueDepth);
    commit_copies();
  }

  template <typename Tile>
  void add_values(const Scores& weights, Tile tile) {
    if constexpr (kSame<typename Tile::Element, Half>) {
#pragma unroll
      for (int k = 0; k < kWarpKeys / 8; k += 2) {
        const uint4 a = Softmax::as_operand(weights, k / 2);
#pragma unroll
        for (int k_step = 0; k_step < Tile::kKSteps; ++k_step) {
          const uint4 b = load_columns(tile.address(warp_key() + 8 * k, k_step));
          Math::multiply(softmax_.sums[2 * k_step], a, b.x, b.y);
          Math::multiply(softmax_.sums[2 * k_step + 1], a, b.z, b.w);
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
          Math::multiply(softmax_.sums[n], a, __float_as_uint(tile.at(key, 8 * n + lane_row())),
                         __float_as_uint(tile.at(key + 1, 8 * n + lane_row())));
        }
      }
    }
  }

  const Arguments& arguments_;
  Output::At corner_ = TileCoord(0).index;
  Softmax softmax_;
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void attention(Arguments arguments) {
  Attention(arguments).run();
}
