#pragma once

// What the two tensor-core convolutions share: one warp's part of the product of pixels and
// weights.
//
// The depth of that product is every 16-byte vector of channels under every tap of the window. A
// step covers two vectors. The block's warps form a grid over pixels (M), output channels (N) and
// steps (K); a warp's turn is its next step.
//
// Weights never pass through shared memory. They are stored as the fragments that the mma wants
// (see conv_weights.cpp) and stream into registers `kAhead` turns early, the first ones even before
// the previous kernel has ended. Their columns are permuted so that each lane ends up with a run of
// neighbouring channels, which it stores directly.

extern __shared__ uint4 shared_vectors[];

struct Conv : Config {
  static constexpr int kElementBytes = sizeof(Math::Element);
  static constexpr int kPerVector = 16 / kElementBytes;
  static constexpr int kVectorsPerTap = divide_up(kInputChannels, kPerVector);
  static constexpr int kVectors = kWindowY * kWindowX * kVectorsPerTap;
  static constexpr int kTurns = divide_up(kVectors, 2 * kWarpsK);
  static constexpr int kBlockPixels = kWarpsM * kTilesM * 16;
  static constexpr int kBlockChannels = kWarpsN * kTilesN * 16;
  static constexpr unsigned kBlocksPerGroup = divide_up(kOutputChannels, kBlockChannels);

  // Blocks that read the same pixels are neighbours, so that they meet in the L2 cache.
  static int pixel_block() { return blockIdx.x / (kGroups * kBlocksPerGroup); }
  static int group() { return blockIdx.x / kBlocksPerGroup % kGroups; }

  static int lane() { return threadIdx.x % 32; }
  static int warp_n() { return threadIdx.x / 32 % kWarpsN; }
  static int warp_m() { return threadIdx.x / (32 * kWarpsN) % kWarpsM; }
  static int warp_k() { return threadIdx.x / (32 * kWarpsN * kWarpsM) % kWarpsK; }

  /// The pixel of the block whose address this lane gives to load_rows for `tile`.
  static int loaded_pixel(int tile) { return (warp_m() * kTilesM + tile) * 16 + lane() % 16; }

  /// How much of a pixel's vector number `vector` holds channels.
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

/// Where a pixel of the block lies in the output. If it does not exist, it is some pixel that does.
struct OutputPixel {
  unsigned image;
  int y;
  int x;
  bool exists;
};

class WarpProduct : Conv {
 public:
  explicit WarpProduct(const Arguments& arguments) {
    const int first_tile =
        (blockIdx.x % (kGroups * kBlocksPerGroup) * kWarpsN + warp_n()) * kTilesN;
    weights_ = static_cast<const uint4*>(arguments.addresses[kWeightsSlot]) +
               (first_tile * kTurns * kWarpsK + warp_k()) * 32 + lane();
#pragma unroll
    for (int turn = 0; turn < kAhead; ++turn) {
      fetch(turn, turn);
    }
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      const Bias::At first{0, {first_tile * 16 + channel_in_warp(run)}};
      const Run bias = warp_k() == 0 ? Bias::load<0, kRun>(arguments, first, kRun) : Run{};
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        set(row, run, bias);
      }
    }
  }

  /// Takes a turn. `rows(tile)` is this lane's address for load_rows. `slot` is `turn % kAhead`,
  /// which must be known when compiling for the weights to stay in registers.
  template <typename Rows>
  void multiply(int turn, int slot, Rows rows) {
#pragma unroll
    for (int m = 0; m < kTilesM; ++m) {
      const uint4 pixels = load_rows(rows(m));
#pragma unroll
      for (int n = 0; n < kTilesN; ++n) {
        Math::multiply(sums_[m][2 * n], pixels, ahead_[slot][n].x, ahead_[slot][n].y);
        Math::multiply(sums_[m][2 * n + 1], pixels, ahead_[slot][n].z, ahead_[slot][n].w);
      }
    }
    fetch(turn + kAhead, slot);
  }

  /// Applies the epilogue and stores. `locate(pixel of the block)` gives an OutputPixel.
  template <typename Locate>
  void finish(const Arguments& arguments, Locate locate) {
    if (kWarpsK > 1 && !add_up_depth()) {
      return;
    }
    // All loads come before any store. The compiler cannot know that they never overlap, and would
    // otherwise wait for each residual in turn.
    for_each_run(locate, [&](int row, int run, const Output::At& at, int count, bool) {
      set(row, run, evaluate<Config, 1, kRun>(Operands{}, arguments, at, count, get(row, run)));
    });
    for_each_run(locate, [&](int row, int run, const Output::At& at, int count, bool exists) {
      if (exists) {
        Output::store<1>(arguments, at, count, get(row, run));
      }
    });
  }

 private:
  static constexpr int kRows = 2 * kTilesM;         // The pixels that a lane holds,
  static constexpr int kRuns = 4 * kTilesN / kRun;  // and its runs of channels in each.
  using Run = Vector<float, kRun>;

  static int channel_in_warp(int run) { return (run * 4 + lane() % 4) * kRun; }

  float& sum(int row, int run, int i) {
    return sums_[row / 2][(run * kRun + i) / 2][row % 2 * 2 + i % 2];
  }

  Run get(int row, int run) {
    Run values;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      values.at[i] = sum(row, run, i);
    }
    return values;
  }

  void set(int row, int run, const Run& values) {
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      sum(row, run, i) = values.at[i];
    }
  }

  void fetch(int turn, int slot) {
    if (turn < kTurns) {
#pragma unroll
      for (int n = 0; n < kTilesN; ++n) {
        ahead_[slot][n] = load_constant(weights_ + (n * kTurns + turn) * kWarpsK * 32);
      }
    }
  }

  /// Hands the sums of warps that split the depth to the first of them, for which it returns true.
  bool add_up_depth() {
    constexpr int kLanes = 32 * kWarpsM * kWarpsN;
    constexpr int kFragments = kTilesM * 2 * kTilesN;
    float4* parts =
        reinterpret_cast<float4*>(shared_vectors + kPixelVectors) + threadIdx.x % kLanes;
    if (warp_k() > 0) {
#pragma unroll
      for (int i = 0; i < kFragments; ++i) {
        const float(&sums)[4] = sums_[i % kTilesM][i / kTilesM];
        parts[((warp_k() - 1) * kFragments + i) * kLanes] = {sums[0], sums[1], sums[2], sums[3]};
      }
    }
    __syncthreads();
    if (warp_k() > 0) {
      return false;
    }
#pragma unroll
    for (int i = 0; i < (kWarpsK - 1) * kFragments; ++i) {
      const float4 part = parts[i * kLanes];
      float(&sums)[4] = sums_[i % kTilesM][i % kFragments / kTilesM];
      sums[0] += part.x;
      sums[1] += part.y;
      sums[2] += part.z;
      sums[3] += part.w;
    }
    return true;
  }

  template <typename Locate, typename Visit>
  static void for_each_run(Locate locate, Visit visit) {
    const int first = (blockIdx.x % kBlocksPerGroup * kWarpsN + warp_n()) * kTilesN * 16;
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      const OutputPixel pixel = locate(warp_m() * kTilesM * 16 + row * 8 + lane() / 4);
      const int item = pixel.image / kImages;
      const int within_item = pixel.image % kImages;
#pragma unroll
      for (int run = 0; run < kRuns; ++run) {
        const int wanted = first + channel_in_warp(run);
        const bool exists = kOutputChannels % kBlockChannels == 0 || wanted < kOutputChannels;
        const int channel = exists ? wanted : 0;
        const int count = kOutputChannels % kRun == 0 ? kRun : min(kRun, kOutputChannels - channel);
        visit(row, run,
              {item, {within_item, group() * kOutputChannels + channel, pixel.y, pixel.x}}, count,
              exists && pixel.exists);
      }
    }
  }

  float sums_[kTilesM][2 * kTilesN][4];
  uint4 ahead_[kAhead][kTilesN];
  const uint4* weights_;
};
