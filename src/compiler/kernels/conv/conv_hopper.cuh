// Convolution with Hopper's TMA and wgmma, as a persistent, warp-specialised kernel.
//
// The batch's pixels are numbered through a grid, image after image, and an output tile is
// `kTilePixels` consecutive ones. A block has fixed output channels and loops over tiles. One
// producer thread streams pixels into a ring in shared memory. Another streams weights, starting
// before the previous kernel ends. Weights that fit stay for all tiles.
//
// An A tile is `kRowBytes` of the channels of a tile's input pixels. Each tap has its own, unless
// `kHasHalo`: the grid then includes the padding, so a tap is a fixed offset in pixels, and one
// longer A tile serves all taps. Results on the padding are dropped.
//
// `kConsumers` consumers of `kWarpgroups` warpgroups alternate over the tiles, so one multiplies
// while the others store. With too few tiles, a cluster of `kSplits` blocks does split-K.
//
// In a fused pair, a block has all output channels, and `Config::Second` is a 1x1 convolution of
// them. Its weights stay in shared memory, and its input never leaves the registers.

#include "compiler/kernels/conv/conv_sums.cuh"
#include "compiler/kernels/device/hopper.cuh"
#include "compiler/kernels/device/wgmma.cuh"

extern __shared__ __align__(1024) uint4 shared_vectors[];

inline SharedAddress shared_base() { return shared_address(shared_vectors); }

/// A cursor in a ring of `kStages` buffers, which one thread fills and the consumers read.
template <int kOffset, int kStages, int kStageBytes, int kBarriersOffset>
struct Ring {
  static constexpr int kEnd = kOffset + kStages * kStageBytes;
  static constexpr int kBarriersEnd = kBarriersOffset + 16 * kStages;

  unsigned stage = 0;
  unsigned phase = 0;

  static Ring after(unsigned uses) { return {uses % kStages, uses / kStages}; }
  Ring next() const { return stage + 1 < kStages ? Ring{stage + 1, phase} : Ring{0, phase + 1}; }

  SharedAddress buffer() const { return shared_base() + kOffset + stage * kStageBytes; }
  Barrier filled() const { return {shared_base() + kBarriersOffset + stage * 16}; }
  Barrier emptied() const { return {filled().address + 8}; }

  static void initialize(unsigned lane) {
    if (lane < kStages) {
      Ring{lane}.filled().initialize(1);
      Ring{lane}.emptied().initialize(4 * Config::kWarpgroups);
    }
  }

  /// Waits until the stage is free. The copy that fills it must report to `filled()`.
  void claim(int bytes) const {
    emptied().wait(phase - 1);
    filled().arrive_and_expect(bytes);
  }

  void wait() const { filled().wait(phase); }

  /// Frees the stage for refilling, once every warp of the consumer has called this.
  void release() const {
    if (threadIdx.x % 32 == 0) {
      emptied().arrive();
    }
  }
};

class HopperConv : Config {
 public:
  HopperConv(const Arguments& arguments, const TensorMap& input)
      : arguments_(arguments), input_(input) {}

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
      publish_barriers();
    }
    __syncthreads();
    if constexpr (kSplits > 1) {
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
  static constexpr int kTilePixels = 64 * kTilesM * kWarpgroups;
  static constexpr unsigned kChannelBlocks = divide_up(kOutputChannels, kBlockChannels);
  static constexpr unsigned kTaps = kWindowY * kWindowX;
  static constexpr int kATileTaps = kHasHalo ? kTaps : 1;
  static constexpr int kATileParts = kATileTaps / kStageTaps;
  static constexpr int kATileBytes = kATilePixels * kRowBytes;
  static constexpr int kStageBytes = kStageTaps * kBlockChannels * kRowBytes;

  using Rows = SwizzledRows<kRowBytes>;
  using Sums = WarpSums<Config, kTilesM, kBlockChannels>;
  using Pixels = Ring<0, kPixelStages, divide_up(kATileBytes, 1024) * 1024, kBarriersOffset>;
  using Weights = Ring<Pixels::kEnd, kWeightStages, kStageBytes, Pixels::kBarriersEnd>;

  /// How many fragments a warp receives from the other blocks of its cluster.
  static constexpr int kParts = (kSplits - 1) * Sums::kFragments;

  static int lane() { return threadIdx.x % 32; }
  static int split() { return blockIdx.x % kSplits; }
  // Blocks that read the same pixels are adjacent, so that they share them in the L2 cache.
  static int first_channel() { return blockIdx.x / kSplits % kChannelBlocks * kBlockChannels; }

  unsigned all_tiles() const {
    return (arguments_.batch * kImages * kGridHeight * kGridWidth + kTilePixels - 1U) / kTilePixels;
  }

  /// The global number of this block's `tile`-th tile.
  static unsigned place_of(unsigned tile) {
    constexpr unsigned kSharers = kSplits * kChannelBlocks;
    return blockIdx.x / kSharers + tile * (gridDim.x / kSharers);
  }

  bool has_tile(unsigned tile) const {
    return kSplits == 1 ? place_of(tile) < all_tiles() : tile == 0;
  }

  unsigned first_pixel(unsigned tile) const {
    return arguments_.piece(place_of(tile), all_tiles()) * kTilePixels;
  }

  static OutputPixel on_grid(unsigned pixel) {
    const unsigned row = pixel / kGridWidth;
    return {row / kGridHeight, static_cast<int>(row % kGridHeight),
            static_cast<int>(pixel % kGridWidth), true};
  }

  OutputPixel locate(unsigned pixel) const {
    const OutputPixel at = on_grid(pixel);
    const bool exists =
        at.image < arguments_.batch * kImages && at.y < kOutputHeight && at.x < kOutputWidth;
    return exists ? at : OutputPixel{};
  }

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
    for (unsigned tile = 0; has_tile(tile); ++tile) {
      const OutputPixel first = on_grid(first_pixel(tile));
#pragma unroll 1
      for (unsigned a_tile = split() * kATiles; a_tile < (split() + 1) * kATiles; ++a_tile) {
        const int chunk = kHasHalo ? a_tile : a_tile / kTaps;
        const unsigned tap = kHasHalo ? 0 : a_tile % kTaps;
        const Im2colStart start{chunk * kRowChannels,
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
    constexpr int kStagesPerTile = kATiles * kATileParts;
    const char* weights =
        static_cast<const char*>(arguments_.addresses[kWeightsSlot]) +
        Int64{blockIdx.x % (kSplits * kChannelBlocks)} * kStagesPerTile * kStageBytes;
    fetch_second_weights();
    Weights ring;
    for (unsigned tile = 0; kKeepsWeights ? tile == 0 : has_tile(tile); ++tile) {
#pragma unroll 1
      for (int stage = 0; stage < kStagesPerTile; ++stage) {
        ring.claim(kStageBytes);
        start_bulk_copy(ring.buffer(), weights + stage * kStageBytes, kStageBytes, ring.filled());
        ring = ring.next();
      }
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
      const int first_row = warp / 4 * kTilesM * 64;
      const unsigned first = first_pixel(tile) + first_row + warp % 4 * 16;
      const auto in_warp = [&](int m, int pixel) { return locate(first + 64 * m + pixel); };
      Sums sums;
      sums.start(arguments_, first_channel(), split() == 0);
      wait_for_inputs();
      if (warp % kSplits == split()) {
        sums.fetch_residual(arguments_, 0, first_channel(), in_warp);
      }
      // Barrier phases are one bit, so a consumer that ran ahead could read a stale stage.
      if (kConsumers > 1 && tile > 0) {
        order_barrier(consumer).wait((tile - 1) / kConsumers);
      }
      multiply(sums, tile, first_row);
      if constexpr (kIsPair) {
        finish_pair(sums, in_warp);
      } else if (kSplits == 1 || reduce_split_k(sums, warp)) {
        sums.finish(arguments_, 0, first_channel(), in_warp);
      }
    }
  }

  /// The second convolution computes as many output channels per pass as the registers hold.
  template <typename Locate, typename Pair = Config>
  void finish_pair(Sums& first, Locate locate) const {
    using Second = typename Pair::Second;
    constexpr int kColumns = Second::kBlockChannels;
    constexpr int kRowKSteps = Second::kRowBytes / 32;

    const auto results = first.apply_epilogue(arguments_, 0, 0, locate);
    uint4 pixels[kTilesM][Sums::kKSteps];
    Sums::as_operands(results, pixels);
    if constexpr (Second::kStoresInput) {
      Sums::store(arguments_, results, 0, 0, locate);
    } else {
      Sums::check(arguments_, results, locate);
    }
    second_weights_arrived().wait(0);
#pragma unroll 1
    for (int channel = 0; channel < Second::kOutputChannels; channel += kColumns) {
      WarpSums<Second, kTilesM, kColumns> sums;
      sums.start(arguments_, channel, true);
      sums.fetch_residual(arguments_, 0, channel, locate);
      const auto weights =
          SwizzledRows<Second::kRowBytes>::at(second_weights() + channel * 32 * Sums::kKSteps);
      pin(pixels);
      pin(sums.at);
      open_products();
#pragma unroll
      for (int i = 0; i < Sums::kKSteps * kTilesM; ++i) {
        const int k_step = i / kTilesM;
        start_product<typename Second::Math>(
            sums.at[i % kTilesM], pixels[i % kTilesM][k_step],
            weights.from(k_step / kRowKSteps * kColumns, k_step % kRowKSteps));
      }
      commit_products();
      wait_for_products<0>();
      pin(sums.at);
      sums.finish(arguments_, 0, channel, locate);
    }
  }

  static void multiply(Sums& sums, unsigned tile, int first_row) {
    Pixels pixels = Pixels::after(tile * kATiles);
    Weights weights = Weights::after(kKeepsWeights ? 0 : tile * kATiles * kATileParts);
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
        if (!kKeepsWeights || tile < kConsumers) {
          weights.wait();
        }
        start_taps(sums, Rows::at(pixels.buffer()).from(first_row, 0), Rows::at(weights.buffer()),
                   part * kStageTaps);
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
      order_barrier((tile + 1) % kConsumers).arrive();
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
      const SharedAddress to =
          in_block(owner, shared_address(part_of(split() > 0 ? split() : owner)));
      const Barrier arrived{in_block(owner, parts_for(slot).address)};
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

  const Arguments& arguments_;
  const TensorMap& input_;
};

extern "C" __global__ __launch_bounds__(Config::kThreads, Config::kResidentBlocks) void conv_hopper(
    Arguments arguments, const __grid_constant__ TensorMap input) {
  HopperConv(arguments, input).run();
}
