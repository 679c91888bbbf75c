// Attention with Hopper's TMA and wgmma, as a persistent, warp-specialised kernel.
//
// A job is 64 queries for each warpgroup, of one head. A producer thread streams the queries, and
// tiles of `kTileKeys` keys and values, into three rings. A warpgroup starts the scores of the next
// tile together with the weighted sum of this one, and takes the next softmax while that sum runs.
// With `kTakesTurns`, the warpgroups also start their products in turn, so that the tensor cores
// serve one while the others take exponentials.
//
// With too few queries to fill the GPU, `kSplitsKeys`: the warpgroups have the same 64 queries, and
// each takes its own `kTileKeys` of every tile. The L2 cache could not feed so many blocks, so
// `kTwins` of them form a cluster, and each loads half of the keys and values for both.

#include "compiler/kernels/attention/online_softmax.cuh"
#include "compiler/kernels/device/ring.cuh"
#include "compiler/kernels/device/wgmma.cuh"

struct AttentionMaps {
  TensorMap queries;
  TensorMap keys;
  TensorMap values;
};

/// A matrix in shared memory, cut into panels whose swizzled rows are `kRowBytes` long. A cluster
/// of `kBlocks` shares it.
template <typename Tensor, int kHeight, int kColumns, int kRowBytes, int kBlocks = 1>
struct Panels {
  static constexpr int kPanelColumns = kRowBytes / 2;
  static constexpr int kCount = divide_up(kColumns, kPanelColumns);
  static constexpr int kBytes = kCount * kHeight * kRowBytes;
  static constexpr int kStageBytes = divide_up(kBytes, 1024) * 1024;

  /// Fills the ring's next stage from `row` of the head at `head`. Rows past the end are zero.
  template <typename Cursor>
  static void start_load(Cursor& ring, const TensorMap& map, const Index<4>& head, int row) {
    const auto along = [&](int axis) { return Tensor::stride(axis) == 0 ? 0 : head.at[axis]; };
    ring.claim(kBytes);
#pragma unroll
    for (int panel = 0; panel < kCount; ++panel) {
      const int own = blockIdx.x % kBlocks * (kHeight / kBlocks);
      (kBlocks == 1 ? start_tile_copy : start_tile_multicast)(
          ring.buffer() + (panel * kHeight + own) * kRowBytes, map,
          {panel * kPanelColumns, row + own, along(1), along(0), head.item}, ring.filled());
    }
    ring = ring.next();
  }

  static SwizzledRows<kRowBytes> from(SharedAddress stage, int row, int column) {
    return SwizzledRows<kRowBytes>::at(stage).from(column / kPanelColumns * kHeight + row,
                                                   column % kPanelColumns / 16);
  }
};

class HopperAttention : Config {
 public:
  HopperAttention(const Arguments& arguments, const AttentionMaps& maps)
      : arguments_(arguments), maps_(maps) {}

  void run() const {
    // The shuffle tells the compiler that `warp` is warp-uniform, as wgmma's operands must be.
    const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    if (warp == 4 * kWarpgroups) {
      prefetch(maps_.queries);
      prefetch(maps_.keys);
      prefetch(maps_.values);
      QueryRing::initialize(threadIdx.x % 32);
      KeyRing::initialize(threadIdx.x % 32);
      ValueRing::initialize(threadIdx.x % 32);
      publish_barriers();
    }
    __syncthreads();
    if constexpr (kTwins > 1) {
      meet_cluster();
    }
    wait_for_inputs();
    if (warp < 4 * kWarpgroups) {
      grow_registers_to<kConsumerRegisters>();
      consume(warp);
    } else {
      shrink_registers_to<kProducerRegisters>();
      if (warp == 4 * kWarpgroups && is_elected()) {
        produce();
      }
    }
  }

 private:
  static constexpr int kJobRows = kSplitsKeys ? 64 : 64 * kWarpgroups;
  static constexpr int kStageKeys = kSplitsKeys ? kWarpgroups * kTileKeys : kTileKeys;
  static constexpr unsigned kJobsPerHead = divide_up(kRows, kTwins* kJobRows) * kTwins;
  static constexpr int kTiles = divide_up(kKeys, kStageKeys);

  using QueryTile = Panels<Queries, kJobRows, kDepth, kRowBytes>;
  using KeyTile = Panels<Keys, kStageKeys, kDepth, kRowBytes, kTwins>;
  using ValueTile = Panels<Values, kStageKeys, kValueDepth, kValueRowBytes, kTwins>;
  using QueryRing = Ring<0, 2, QueryTile::kStageBytes, kBarriersOffset>;
  using KeyRing =
      Ring<QueryRing::kEnd, kStages, KeyTile::kStageBytes, QueryRing::kBarriersEnd, kTwins>;
  using ValueRing =
      Ring<KeyRing::kEnd, kStages, ValueTile::kStageBytes, KeyRing::kBarriersEnd, kTwins>;

  static constexpr int kPanelFragments = ValueTile::kPanelColumns / 8;
  using Softmax =
      OnlineSoftmax<ValueTile::kCount * kPanelFragments, kTiles * kStageKeys, kTileKeys>;
  using Weights = uint4[kTileKeys / 16];

  static int first_row(int warpgroup) { return kSplitsKeys ? 0 : 64 * warpgroup; }
  static int first_key(int warpgroup) { return kSplitsKeys ? kTileKeys * warpgroup : 0; }

  unsigned jobs() const { return arguments_.batch * kWindows * kHeads * kJobsPerHead; }

  /// A job's first query. The jobs of one head are adjacent, so they share it in the L2 cache.
  Index<4> corner_of(unsigned job) const {
    job = arguments_.piece(job, jobs());
    const unsigned head = job / kJobsPerHead;
    return {static_cast<int>(head / (kWindows * kHeads)),
            {static_cast<int>(head / kHeads % kWindows), static_cast<int>(head % kHeads),
             static_cast<int>(job % kJobsPerHead * kJobRows), 0}};
  }

  void produce() const {
    QueryRing queries;
    KeyRing keys;
    ValueRing values;
#pragma unroll 1
    for (unsigned job = blockIdx.x; job < jobs(); job += gridDim.x) {
      const Index<4> corner = corner_of(job);
      QueryTile::start_load(queries, maps_.queries, corner, corner.at[2]);
#pragma unroll 1
      for (int tile = 0; tile < kTiles; ++tile) {
        KeyTile::start_load(keys, maps_.keys, corner, tile * kStageKeys);
        ValueTile::start_load(values, maps_.values, corner, tile * kStageKeys);
      }
    }
    if constexpr (kTwins > 1) {
      keys.drain();
      values.drain();
    }
  }

  void consume(int warp) const {
    const int warpgroup = warp / 4;
    QueryRing queries;
    KeyRing keys;
    ValueRing values;
    const auto release = [](auto& ring) {
      ring.release();
      ring = ring.next();
    };
    if (warpgroup == kWarpgroups - 1) {
      end_turn(warpgroup);
    }
#pragma unroll 1
    for (unsigned job = blockIdx.x; job < jobs(); job += gridDim.x) {
      Index<4> corner = corner_of(job);
      corner.at[2] += first_row(warpgroup) + warp % 4 * 16;
      Softmax softmax;
      Softmax::Scores scores;
      Weights weights;

      queries.wait();
      keys.wait();
      start_scores(scores, queries, keys, warpgroup);
      wait_for_products<0>();
      pin(scores);
      release(keys);
      softmax.exponentiate(scores, arguments_, corner, first_key(warpgroup));
      pack(weights, scores);
#pragma unroll 1
      for (int tile = 1; tile < kTiles; ++tile) {
        keys.wait();
        await_turn(warpgroup);
        start_scores(scores, queries, keys, warpgroup);
        start_sums(softmax, weights, values, warpgroup);
        end_turn(warpgroup);
        wait_for_products<1>();
        pin(scores);
        release(keys);
        const auto factors = softmax.exponentiate(scores, arguments_, corner,
                                                  tile * kStageKeys + first_key(warpgroup));
        pin(scores);
        wait_for_products<0>();
        pin(softmax.sums);
        release(values);
        softmax.rescale(factors);
        pack(weights, scores);
      }
      release(queries);
      start_sums(softmax, weights, values, warpgroup);
      softmax.add_up_rows();
      wait_for_products<0>();
      pin(softmax.sums);
      release(values);
      if constexpr (kSplitsKeys) {
        softmax.join_and_store<Output, kWarpgroups, 128>(
            arguments_, corner, reinterpret_cast<float4*>(shared_vectors + ValueRing::kEnd / 16),
            [] { asm volatile("bar.sync 8, %0;" ::"n"(128 * kWarpgroups)
                              : "memory"); });
      } else {
        softmax.store<Output>(arguments_, softmax.sums, corner);
      }
    }
  }

  // Each warpgroup has a named barrier, at which the one before it arrives.
  static void await_turn(int warpgroup) {
    if constexpr (kTakesTurns) {
      asm volatile("bar.sync %0, 256;" ::"r"(1 + warpgroup) : "memory");
    }
  }

  static void end_turn(int warpgroup) {
    if constexpr (kTakesTurns) {
      asm volatile("bar.arrive %0, 256;" ::"r"(1 + (warpgroup + 1) % kWarpgroups) : "memory");
    }
  }

  static void start_scores(Softmax::Scores& scores, QueryRing queries, KeyRing keys,
                           int warpgroup) {
    const auto left = [&](int column) {
      return QueryTile::from(queries.buffer(), first_row(warpgroup), column);
    };
    const auto right = [&](int column) {
      return KeyTile::from(keys.buffer(), first_key(warpgroup), column);
    };
    open_products();
    start_product<Math, false>(scores, left(0), right(0));
#pragma unroll
    for (int column = 16; column < kDepth; column += 16) {
      start_product<Math>(scores, left(column), right(column));
    }
    commit_products();
  }

  static void pack(Weights& weights, const Softmax::Scores& scores) {
#pragma unroll
    for (int k_step = 0; k_step < kTileKeys / 16; ++k_step) {
      weights[k_step] = Softmax::as_operand(scores, k_step);
    }
    pin(weights);
  }

  static void start_sums(Softmax& softmax, const Weights& weights, ValueRing values,
                         int warpgroup) {
    auto& panels = reinterpret_cast<float(&)[ValueTile::kCount][kPanelFragments][4]>(softmax.sums);
    values.wait();
    pin(softmax.sums);
    open_products();
#pragma unroll
    for (int i = 0; i < kTileKeys / 16 * ValueTile::kCount; ++i) {
      const int k_step = i / ValueTile::kCount;
      const int panel = i % ValueTile::kCount;
      start_product<Math, false>(
          panels[panel], weights[k_step],
          ValueTile::from(values.buffer(), first_key(warpgroup) + 16 * k_step,
                          panel * ValueTile::kPanelColumns));
    }
    commit_products();
  }

  const Arguments& arguments_;
  const AttentionMaps& maps_;
};

extern "C" __global__ __launch_bounds__(
    Config::kThreads,
    Config::kResidentBlocks) void attention_hopper(Arguments arguments,
                                                   const __grid_constant__ AttentionMaps maps) {
  HopperAttention(arguments, maps).run();
}
