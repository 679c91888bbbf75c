// Convolution with Hopper's TMA and wgmma, as a persistent, warp-specialised kernel.
//
// A block loops over output tiles: see hopper_tiles.cuh. One producer thread streams pixels into a
// ring in shared memory. Another streams weights, starting before the previous kernel ends. Weights
// that fit stay for all tiles.
//
// An A tile is `kRowBytes` of the channels of a tile's input pixels. Each tap has its own, unless
// `kHasHalo`: the grid then includes the padding, so a tap is a fixed offset in pixels, and one
// longer A tile serves all taps. Results on the padding are dropped.
//
// `kConsumers` consumers of `kWarpgroups` warpgroups alternate over the tiles, so one multiplies
// while the others store. With too few tiles, a cluster of `kSplits` blocks does split-K. With
// many, a cluster of two `kTwins` has adjacent tiles, and each loads half of the weights for both.
//
// In a fused pair, a block has all output channels, and `Config::Second` is a 1x1 convolution of
// them. Its weights stay in shared memory, and its input never leaves the registers. A block
// computes many channels, as in an MLP, in `kSlices` slices, each of which loads the tile anew.
//
// Before a fused norm, the blocks that have the same pixels form a cluster. With a fused prologue,
// the A tiles pass through registers.

#include "compiler/kernels/conv/conv_norm.cuh"
#include "compiler/kernels/conv/conv_prologue.cuh"
#include "compiler/kernels/conv/conv_sums.cuh"
#include "compiler/kernels/conv/hopper_tiles.cuh"
#include "compiler/kernels/conv/shared_moments.cuh"
#include "compiler/kernels/device/ring.cuh"
#include "compiler/kernels/device/wgmma.cuh"

class HopperConv : HopperTiles {
 public:
  HopperConv(const Arguments& arguments, const TensorMap& input)
      : HopperTiles(arguments), input_(input) {}

  void run() const {
    // The shuffle tells the compiler that `warp` is warp-uniform, as wgmma's operands must be.
    const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    if (warp == kConsumerWarps) {
      prefetch(input_);
      Pixels::initialize(lane());
      Weights::initialize(lane());
      if (lane() < kConsumers) {
        order_barrier(lane()).initialize(4 * kWarpgroups);
      }
      if (kSplits > 1 && lane() < divide_up(4 * kWarpgroups, kSplits)) {
        parts_for(lane()).initialize(1);
      }
      if (kIsPair && lane() == 0) {
        second_weights_arrived().initialize(1);
      }
      if constexpr (kSharesMoments) {
        Cluster::initialize(lane());
      }
      publish_barriers();
    }
    __syncthreads();
    if constexpr (kSplits > 1 || kTwins > 1 || kSharesMoments) {
      meet_cluster();
    }

    if (warp < kConsumerWarps) {
      if constexpr (kConsumerRegisters > 0) {
        grow_registers_to<kConsumerRegisters>();
      }
      consume(kConsumers == 1 ? 0 : warp / (4 * kWarpgroups), warp % (4 * kWarpgroups));
    } else {
      if constexpr (kConsumerRegisters > 0) {
        shrink_registers_to<kProducerRegisters>();
      }
      if (warp == kConsumerWarps && is_elected()) {
        stream_pixels();
      } else if (warp == kConsumerWarps + 1 && is_elected()) {
        stream_weights();
      }
    }
  }

 private:
  static constexpr int kConsumerWarps = 4 * kWarpgroups * kConsumers;
  static constexpr bool kSharesMoments = kHasNorm && kChannelBlocks > 1;
  static constexpr unsigned kTaps = kWindowY * kWindowX;
  static constexpr int kATileTaps = kHasHalo ? kTaps : 1;
  static constexpr int kATileParts = kATileTaps / kStageTaps;
  static constexpr int kATileBytes = kATilePixels * kRowBytes;
  static constexpr int kStageBytes = kStageTaps * kBlockChannels * kRowBytes;

  using Rows = SwizzledRows<kRowBytes>;
  using Sums = WarpSums<Config, kTilesM, kBlockChannels>;
  using Pixels = Ring<0, kPixelStages, divide_up(kATileBytes, 1024) * 1024, kBarriersOffset>;
  using Weights = Ring<Pixels::kEnd, kWeightStages, kStageBytes, Pixels::kBarriersEnd, kTwins>;
  using Cluster = SharedMoments<kMomentsOffset, Weights::kBarriersEnd + 64, kChannelBlocks>;

  /// How many fragments a warp receives from the other blocks of its cluster.
  static constexpr int kParts = (kSplits - 1) * Sums::kFragments;

  static int lane() { return threadIdx.x % 32; }

  /// Makes consumers take turns: a phase ends when the previous one has received its whole tile.
  static Barrier order_barrier(int consumer) {
    return {shared_base() + Weights::kBarriersEnd + 8 * consumer};
  }

  /// Signals that the other blocks' split-K sums for this block's `slot`-th owned warp are here.
  static Barrier parts_for(int slot) { return order_barrier(kConsumers + slot); }

  // A fused pair never uses split-K, so its second weights reuse split-K's barrier and memory.
  static Barrier second_weights_arrived() { return parts_for(0); }
  static SharedAddress second_weights() {
    return shared_base() + divide_up(Weights::kEnd, 1024) * 1024;
  }

  void stream_pixels() const {
    wait_for_inputs();
    Pixels ring;
    for (unsigned slice = 0; has_tile(slice / kSlices); ++slice) {
      const OutputPixel first = on_grid(first_pixel(slice / kSlices));
#pragma unroll 1
      for (unsigned a_tile = split() * kATiles; a_tile < (split() + 1) * kATiles; ++a_tile) {
        const int chunk = kHasHalo ? a_tile : a_tile / kTaps;
        const unsigned tap = kHasHalo ? 0 : a_tile % kTaps;
        const Im2colStart start{group(slice / kSlices) * kInputChannels + chunk * kRowChannels,
                                first.x * kStrideX - kPadX,
                                first.y * kStrideY - kPadY,
                                static_cast<int>(first.image),
                                static_cast<unsigned short>(tap % kWindowX * kDilationX),
                                static_cast<unsigned short>(tap / kWindowX * kDilationY)};
        ring.claim(kATileBytes);
        start_im2col_copy(ring.buffer(), input_, start, ring.filled());
        ring = ring.next();
      }
    }
  }

  void stream_weights() const {
    constexpr int kStagesPerTile = kSlices * kATiles * kATileParts;
    fetch_second_weights();
    Weights ring;
    for (unsigned tile = 0; kKeepsWeights ? tile == 0 : has_tile(tile); ++tile) {
      const char* weights =
          static_cast<const char*>(arguments_.addresses[kWeightsSlot]) +
          Int64{channel_block(tile) * kSplits + split()} * kStagesPerTile * kStageBytes;
#pragma unroll 1
      for (int stage = 0; stage < kStagesPerTile; ++stage) {
        ring.claim(kStageBytes);
        const int share = twin() * (kStageBytes / 2);
        if constexpr (kTwins > 1) {
          start_multicast(ring.buffer() + share, weights + stage * kStageBytes + share,
                          kStageBytes / 2, ring.filled());
        } else {
          start_bulk_copy(ring.buffer(), weights + stage * kStageBytes, kStageBytes, ring.filled());
        }
        ring = ring.next();
      }
    }
    if constexpr (kTwins > 1) {
      ring.drain();
    }
  }

  template <typename Pair = Config>
  void fetch_second_weights() const {
    if constexpr (Pair::kIsPair) {
      using Second = typename Pair::Second;
      second_weights_arrived().arrive_and_expect(Second::kWeightBytes);
      start_bulk_copy(second_weights(), arguments_.addresses[Second::kWeightsSlot],
                      Second::kWeightBytes, second_weights_arrived());
    }
  }

  /// `warp` counts within the consumer.
  void consume(int consumer, int warp) const {
#pragma unroll 1
    for (unsigned tile = consumer; has_tile(tile); tile += kConsumers) {
      if constexpr (kSlices > 1) {
        run_sliced_pair(tile, warp);
      } else {
        Sums sums;
        compute(sums, tile, 0, warp);
        if constexpr (kIsPair) {
          finish_pair(sums, pixels_of(tile, warp));
        } else if (kSplits == 1 || reduce_split_k(sums, warp)) {
          finish(sums, tile, pixels_of(tile, warp));
        }
      }
    }
  }

  void compute(Sums& sums, unsigned tile, int slice, int warp) const {
    const int first = first_channel(tile) + slice * kBlockChannels;
    sums.start(arguments_, (channel_block(tile) + slice) * kBlockChannels,
               split() == 0 && !kStartsFromResidual);
    wait_for_inputs();
    if constexpr (kStartsFromResidual) {
      if (split() == 0) {
        sums.start_from_residual(arguments_, group(tile), first, pixels_of(tile, warp));
      }
    } else if (warp % kSplits == split()) {
      sums.fetch_residual(arguments_, group(tile), first, pixels_of(tile, warp));
    }
    if (const unsigned next = tile + kConsumers; kWarmsResidual && has_tile(next)) {
      Sums::warm_residual(arguments_, group(next), first_channel(next) + slice * kBlockChannels,
                          pixels_of(next, warp));
    }
    // Barrier phases are one bit, so a consumer that ran ahead could read a stale stage.
    if (kConsumers > 1 && tile > 0) {
      order_barrier(tile % kConsumers).wait((tile - 1) / kConsumers);
    }
    multiply(sums, tile * kSlices + slice, first_row(warp), pixels_of(tile, warp));
  }

  template <typename Locate>
  void finish(Sums& sums, unsigned tile, Locate locate) const {
    if constexpr (kSharesMoments) {
      finish_with_norm(sums, arguments_, first_channel(tile), locate, [&](auto& moments) {
        Cluster::merge(moments, channel_block(), tile / kConsumers);
      });
    } else if constexpr (kHasNorm) {
      finish_with_norm(sums, arguments_, 0, locate);
    } else {
      sums.finish(arguments_, group(tile), first_channel(tile), locate);
    }
  }

  using SecondInput = uint4[kTilesM][Sums::kKSteps];

  /// Multiplies by the second weights' part number `part`: some of their outputs, or of their
  /// inputs.
  template <typename Second, typename SecondSums>
  static void add_second_product(SecondSums& sums, SecondInput& input, int part) {
    constexpr int kColumns = Second::kBlockChannels;
    constexpr int kRowKSteps = Second::kRowBytes / 32;
    const auto weights = SwizzledRows<Second::kRowBytes>::at(second_weights() +
                                                             part * kColumns * 32 * Sums::kKSteps);
    pin(input);
    pin(sums.at);
    open_products();
#pragma unroll
    for (int i = 0; i < Sums::kKSteps * kTilesM; ++i) {
      const int k_step = i / kTilesM;
      start_product<typename Second::Math>(
          sums.at[i % kTilesM], input[i % kTilesM][k_step],
          weights.from(k_step / kRowKSteps * kColumns, k_step % kRowKSteps));
    }
    commit_products();
    wait_for_products<0>();
    pin(sums.at);
  }

  /// The second convolution computes as many output channels per pass as the registers hold.
  template <typename Locate, typename Pair = Config>
  void finish_pair(Sums& first, Locate locate) const {
    using Second = typename Pair::Second;
    SecondInput input;
    first.template hand_over<Second::kStoresInput>(arguments_, 0, locate, input);
    second_weights_arrived().wait(0);
#pragma unroll 1
    for (int channel = 0; channel < Second::kOutputChannels; channel += Second::kBlockChannels) {
      WarpSums<Second, kTilesM, Second::kBlockChannels> sums;
      sums.start(arguments_, channel, true);
      sums.fetch_residual(arguments_, 0, channel, locate);
      add_second_product<Second>(sums, input, channel / Second::kBlockChannels);
      sums.finish(arguments_, 0, channel, locate);
    }
  }

  /// The registers hold all of the second convolution's sums, to which each slice adds.
  template <typename Pair = Config>
  void run_sliced_pair(unsigned tile, int warp) const {
    using Second = typename Pair::Second;
    const auto locate = pixels_of(tile, warp);
    WarpSums<Second, kTilesM, Second::kBlockChannels> sums;
    sums.start(arguments_, 0, true);
    wait_for_inputs();
    sums.fetch_residual(arguments_, 0, 0, locate);
#pragma unroll 1
    for (int slice = 0; slice < kSlices; ++slice) {
      Sums first;
      compute(first, tile, slice, warp);
      SecondInput input;
      first.template hand_over<Second::kStoresInput>(arguments_, slice * kBlockChannels, locate,
                                                     input);
      second_weights_arrived().wait(0);
      add_second_product<Second>(sums, input, slice);
    }
    sums.finish(arguments_, 0, 0, locate);
  }

  /// `slice` counts through this block's tiles.
  template <typename Locate>
  void multiply(Sums& sums, unsigned slice, int first_row, Locate locate) const {
    Pixels pixels = Pixels::after(slice * kATiles);
    Weights weights =
        Weights::after((kKeepsWeights ? slice % kSlices : slice) * kATiles * kATileParts);
    // Stages are released one wgmma group late, so that the tensor cores never idle.
    Pixels last_pixels;
    Weights last_weights;
    const auto release_last = [&](bool ends_a_tile) {
      if (!kKeepsWeights) {
        last_weights.release();
      }
      if (ends_a_tile) {
        last_pixels.release();
      }
    };
    pin(sums.at);
#pragma unroll 1
    for (int a_tile = 0; a_tile < kATiles; ++a_tile) {
      pixels.wait();
#pragma unroll
      for (int part = 0; part < kATileParts; ++part) {
        if (!kKeepsWeights || slice < kConsumers * kSlices) {
          weights.wait();
        }
        const Rows rows = Rows::at(pixels.buffer()).from(first_row, 0);
        if constexpr (kHasPrologue) {
          start_after_prologue(sums, rows, Rows::at(weights.buffer()),
                               (split() * kATiles + a_tile) * kRowChannels, locate);
        } else {
          start_taps(sums, rows, Rows::at(weights.buffer()), part * kStageTaps);
        }
        wait_for_products<1>();
        if (a_tile > 0 || part > 0) {
          release_last(part == 0);
        }
        last_weights = weights;
        weights = weights.next();
      }
      last_pixels = pixels;
      pixels = pixels.next();
    }
    if (kConsumers > 1 && lane() == 0) {
      order_barrier((slice + 1) % kConsumers).arrive();
    }
    wait_for_products<0>();
    pin(sums.at);
    release_last(true);
  }

  static void start_taps(Sums& sums, Rows pixels, Rows weights, int first_tap) {
    open_products();
#pragma unroll
    for (int i = 0; i < kStageTaps; ++i) {
      const int tap = first_tap + i;
      const int shift = tap / kWindowX * kDilationY * kGridWidth + tap % kWindowX * kDilationX;
#pragma unroll
      for (int k_step = 0; k_step < kRowBytes / 32; ++k_step) {
#pragma unroll
        for (int m = 0; m < kTilesM; ++m) {
          start_product<Math>(sums.at[m], pixels.from(shift + 64 * m, k_step),
                              weights.from(i * kBlockChannels, k_step));
        }
      }
    }
    commit_products();
  }

  /// Like start_taps for one tap. `first` is the A tile's first channel.
  template <typename Locate>
  void start_after_prologue(Sums& sums, Rows pixels, Rows weights, int first, Locate locate) const {
    constexpr int kKSteps = kRowBytes / 32;
    uint4 held[kKSteps * kTilesM];
#pragma unroll
    for (int i = 0; i < kKSteps * kTilesM; ++i) {
      const Rows rows = pixels.from(64 * (i % kTilesM) + threadIdx.x / 32 % 4 * 16, 0);
      held[i] = load_rows(rows.lane_address(i / kTilesM, shared_base()));
    }
#pragma unroll
    for (int i = 0; i < kKSteps * kTilesM; ++i) {
      held[i] = apply_prologue(arguments_, held[i], i % kTilesM, first + i / kTilesM * 16, locate);
    }
    pin(held);
    open_products();
#pragma unroll
    for (int i = 0; i < kKSteps * kTilesM; ++i) {
      start_product<Math>(sums.at[i % kTilesM], held[i], weights.from(0, i / kTilesM));
    }
    commit_products();
    wait_for_products<0>();  // The next A tile takes the same registers.
  }

  /// The split-K reduction. Each warp's rows are owned by one block of the cluster. Returns whether
  /// this block owns this warp's rows, in which case `sums` is complete.
  ///
  /// Partial sums are always added in block order, or a result's last bits would depend on its
  /// place in the batch. So the inbox holds the parts of blocks 1 and up, and block 0's part
  /// arrives in the owner's place, where the owner swaps it for its own.
  static bool reduce_split_k(Sums& sums, int warp) {
    const int slot = warp / kSplits;
    float4* inbox = reinterpret_cast<float4*>(shared_vectors + Weights::kEnd / 16) +
                    slot * kParts * 32 + lane();
    const auto part_of = [&](int block) { return inbox + (block - 1) * Sums::kFragments * 32; };
    if (const int owner = warp % kSplits; owner != split()) {
      const int block = (kSharesMoments ? channel_block() * kSplits : 0) + owner;
      const SharedAddress to =
          in_block(block, shared_address(part_of(split() > 0 ? split() : owner)));
      const Barrier arrived{in_block(block, parts_for(slot).address)};
#pragma unroll
      for (int i = 0; i < Sums::kFragments; ++i) {
        start_store(to + 512 * i, sums.fragment(i), arrived);
      }
      return false;
    }
    if (lane() == 0) {
      parts_for(slot).arrive_and_expect(512 * kParts);
    }
    parts_for(slot).wait(0);
    if (split() > 1) {  // Adding blocks 0 and 1 commutes, so block 1 needs no swap.
#pragma unroll
      for (int i = 0; i < Sums::kFragments; ++i) {
        sums.swap_fragment(i, part_of(split())[32 * i]);
      }
    }
#pragma unroll 1
    for (int block = 1; block < kSplits; ++block) {
#pragma unroll
      for (int i = 0; i < Sums::kFragments; ++i) {
        sums.add_to_fragment(i, part_of(block)[32 * i]);
      }
    }
    return true;
  }

  const TensorMap& input_;
};

extern "C" __global__ __launch_bounds__(Config::kThreads, Config::kResidentBlocks) void conv_hopper(
    Arguments arguments, const __grid_constant__ TensorMap input) {
  HopperConv(arguments, input).run();
}
