#pragma once

// What conv_gemm and conv_patch share: one warp's part of the GEMM, on mma.sync.
//
// K runs over every 16-byte vector of channels under every tap (position in the window). A k-step
// covers two vectors. A block's warps form a grid over pixels (M), output channels (N) and k-steps
// (K), and each warp takes one k-step per iteration of the main loop.
//
// Weights bypass shared memory. They are stored as mma fragments (see conv_weights.cpp) and loaded
// into registers `kAhead` iterations early, at first before the previous kernel ends.

#include "compiler/kernels/conv/conv_norm.cuh"
#include "compiler/kernels/conv/conv_sums.cuh"

extern __shared__ uint4 shared_vectors[];

struct Conv : Config {
  static constexpr int kElementBytes = sizeof(Math::Element);
  static constexpr int kPerVector = 16 / kElementBytes;
  static constexpr int kVectorsPerTap = divide_up(kInputChannels, kPerVector);
  static constexpr int kVectors = kWindowY * kWindowX * kVectorsPerTap;
  static constexpr int kIters = divide_up(kVectors, 2 * kWarpsK);
  static constexpr int kBlockPixels = kWarpsM * kTilesM * 16;
  static constexpr unsigned kBlocksPerGroup = divide_up(kOutputChannels, kBlockChannels);

  // Blocks that read the same pixels are adjacent, so that they share them in the L2 cache.
  static int pixel_block(const Arguments& arguments) {
    constexpr unsigned kSharers = kGroups * kBlocksPerGroup;
    return arguments.piece(blockIdx.x / kSharers, gridDim.x / kSharers);
  }
  static int group() { return blockIdx.x / kBlocksPerGroup % kGroups; }

  static int lane() { return threadIdx.x % 32; }
  static int warp_n() { return threadIdx.x / 32 % kWarpsN; }
  static int warp_m() { return threadIdx.x / (32 * kWarpsN) % kWarpsM; }
  static int warp_k() { return threadIdx.x / (32 * kWarpsN * kWarpsM) % kWarpsK; }

  /// The pixel of the block whose address this lane gives to load_rows for `tile`.
  static int loaded_pixel(int tile) { return (warp_m() * kTilesM + tile) * 16 + lane() % 16; }

  /// Turns `locate(pixel in the block)` into the `locate(tile, pixel)` of WarpSums.
  template <typename Locate>
  static auto in_warp(Locate locate) {
    return [=](int tile, int pixel) { return locate((warp_m() * kTilesM + tile) * 16 + pixel); };
  }

  /// How many bytes of a pixel's `vector`-th vector hold real channels.
  static int bytes_in(int vector) {
    return kInputChannels % kPerVector == 0
               ? 16
               : min(16, (kInputChannels - vector * kPerVector) * kElementBytes);
  }

  /// The first channel of this block's group, at a pixel that may lie outside the image.
  static auto* input_at(const Arguments& arguments, unsigned image, int y, int x) {
    const int item = image / kImages;
    const int within_item = image % kImages;
    return Input::address(arguments, {item, {within_item, group() * kInputChannels, y, x}});
  }

  static bool is_inside(int y, int x) {
    return static_cast<unsigned>(y) < kInputHeight && static_cast<unsigned>(x) < kInputWidth;
  }
};

class WarpProduct : Conv {
 public:
  explicit WarpProduct(const Arguments& arguments) {
    const int first_tile =
        (blockIdx.x % (kGroups * kBlocksPerGroup) * kWarpsN + warp_n()) * kTilesN;
    weights_ = static_cast<const uint4*>(arguments.addresses[kWeightsSlot]) +
               (first_tile * kIters * kWarpsK + warp_k()) * 32 + lane();
#pragma unroll
    for (int iter = 0; iter < kAhead; ++iter) {
      fetch(iter, iter);
    }
    sums_.start(arguments, first_tile * 16, warp_k() == 0);
  }

  /// One k-iteration. `rows(tile)` gives a tile's A operand. `slot` is `iter % kAhead`, and must be
  /// a compile-time constant for the weights to stay in registers.
  template <typename Rows>
  void multiply(int iter, int slot, Rows rows) {
#pragma unroll
    for (int m = 0; m < kTilesM; ++m) {
      const uint4 pixels = rows(m);
#pragma unroll
      for (int n = 0; n < kTilesN; ++n) {
        Math::multiply(sums_.at[m][2 * n], pixels, ahead_[slot][n].x, ahead_[slot][n].y);
        Math::multiply(sums_.at[m][2 * n + 1], pixels, ahead_[slot][n].z, ahead_[slot][n].w);
      }
    }
    fetch(iter + kAhead, slot);
  }

  /// `locate(pixel in the block)` returns an OutputPixel.
  template <typename Locate>
  void fetch_residual(const Arguments& arguments, Locate locate) {
    if (warp_k() == 0) {
      sums_.fetch_residual(arguments, group(), first_channel(), in_warp(locate));
    }
  }

  template <typename Locate>
  void finish(const Arguments& arguments, Locate locate) {
    if (kWarpsK == 1 || reduce_split_k()) {
      if constexpr (kHasNorm) {
        finish_with_norm(sums_, arguments, 0, in_warp(locate));
      } else if constexpr (kIsPair) {
        finish_pair(arguments, in_warp(locate));
      } else {
        sums_.finish(arguments, group(), first_channel(), in_warp(locate));
      }
    }
  }

  /// Takes the place of `finish`, and calls `visit(pixel in the block, first channel in the block,
  /// whether they exist, results)` for each of the lane's runs.
  template <typename Locate, typename Visit>
  void visit_results(const Arguments& arguments, Locate locate, Visit visit) {
    const auto results = sums_.apply_epilogue(arguments, 0, first_channel(), in_warp(locate));
    Sums::check(arguments, results, first_channel(), in_warp(locate));
    Sums::for_each_run(0, first_channel(), in_warp(locate),
                       [&](int row, int run, const Sums::Place& place) {
                         visit((warp_m() * kTilesM + row / 2) * 16 + row % 2 * 8 + lane() / 4,
                               warp_n() * kTilesN * 16 + Sums::channel_in_warp(run), place.exists,
                               results.at[row][run]);
                       });
  }

 private:
  using Sums = WarpSums<Config, kTilesM, 16 * kTilesN>;

  /// A warp that has all the channels also runs `Config::Second`, a 1x1 convolution to a few.
  template <typename Locate, typename Pair = Config>
  void finish_pair(const Arguments& arguments, Locate locate) {
    using Second = typename Pair::Second;
    uint4 input[kTilesM][Sums::kKSteps];
    sums_.template hand_over<Second::kStoresInput>(arguments, 0, locate, input);
    WarpSums<Second, kTilesM, Second::kBlockChannels> second;
    second.start(arguments, 0, true);
    const auto* weights = static_cast<const uint4*>(arguments.addresses[Second::kWeightsSlot]);
#pragma unroll
    for (int i = 0; i < Second::kBlockChannels / 16 * Sums::kKSteps; ++i) {
      const int n = i / Sums::kKSteps;
      const uint4 held = __ldg(weights + 32 * i + lane());
#pragma unroll
      for (int m = 0; m < kTilesM; ++m) {
        Second::Math::multiply(second.at[m][2 * n], input[m][i % Sums::kKSteps], held.x, held.y);
        Second::Math::multiply(second.at[m][2 * n + 1], input[m][i % Sums::kKSteps], held.z,
                               held.w);
      }
    }
    second.finish(arguments, 0, 0, locate);
  }

  static int first_channel() {
    return (blockIdx.x % kBlocksPerGroup * kWarpsN + warp_n()) * kTilesN * 16;
  }

  void fetch(int iter, int slot) {
    if (iter < kIters) {
#pragma unroll
      for (int n = 0; n < kTilesN; ++n) {
        ahead_[slot][n] = load_constant(weights_ + (n * kIters + iter) * kWarpsK * 32);
      }
    }
  }

  /// The split-K reduction. Returns true in the warps with warp_k() == 0, which get the totals.
  bool reduce_split_k() {
    constexpr int kSliceThreads = 32 * kWarpsM * kWarpsN;
    float4* parts =
        reinterpret_cast<float4*>(shared_vectors + kPixelVectors) + threadIdx.x % kSliceThreads;
    if (warp_k() > 0) {
#pragma unroll
      for (int i = 0; i < Sums::kFragments; ++i) {
        parts[((warp_k() - 1) * Sums::kFragments + i) * kSliceThreads] = sums_.fragment(i);
      }
    }
    __syncthreads();
    if (warp_k() > 0) {
      return false;
    }
#pragma unroll
    for (int i = 0; i < (kWarpsK - 1) * Sums::kFragments; ++i) {
      sums_.add_to_fragment(i % Sums::kFragments, parts[i * kSliceThreads]);
    }
    return true;
  }

  Sums sums_;
  uint4 ahead_[kAhead][kTilesN];
  const uint4* weights_;
};
