#pragma once

// Which pixels and channels each block of conv_hopper computes.
//
// The batch's pixels are numbered through a grid, image after image, and an output tile is
// `kTilePixels` consecutive ones. A block's output channels are fixed, unless it `kRoams` so that
// all SMs get an equal share.

#include "compiler/kernels/conv/conv_sums.cuh"

class HopperTiles : public Config {
 protected:
  static constexpr int kTilePixels = 64 * kTilesM * kWarpgroups;
  static constexpr unsigned kBlocksPerGroup = divide_up(kOutputChannels, kSlices* kBlockChannels);
  static constexpr unsigned kChannelBlocks = kGroups * kBlocksPerGroup;

  explicit HopperTiles(const Arguments& arguments) : arguments_(arguments) {}

  static int twin() { return blockIdx.x % kTwins; }
  static int split() { return blockIdx.x % kSplits; }

  /// The global number of this block's `tile`-th tile, which counts through the channel blocks
  /// first. So blocks that read the same pixels are adjacent, and share them in the L2 cache.
  static unsigned job_of(unsigned tile) {
    return blockIdx.x / (kSplits * kTwins) + tile * (gridDim.x / (kSplits * kTwins));
  }
  static unsigned place_of(unsigned tile) { return job_of(tile) / kChannelBlocks; }
  static int channel_block(unsigned tile = 0) { return job_of(kRoams ? tile : 0) % kChannelBlocks; }
  static int group(unsigned tile) { return channel_block(tile) / kBlocksPerGroup % kGroups; }
  static int first_channel(unsigned tile) {
    return channel_block(tile) % kBlocksPerGroup * kBlockChannels;
  }

  /// Twins' two tiles count as one. The last may lie past the batch's end.
  unsigned all_tiles() const {
    constexpr unsigned kPixels = kTwins * kTilePixels;
    return (arguments_.batch * kImages * kGridHeight * kGridWidth + kPixels - 1) / kPixels;
  }

  bool has_tile(unsigned tile) const {
    return kSplits == 1 ? place_of(tile) < all_tiles() : tile == 0;
  }

  unsigned first_pixel(unsigned tile) const {
    return (arguments_.piece(place_of(tile), all_tiles()) * kTwins + twin()) * kTilePixels;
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

  static int first_row(int warp) { return warp / 4 * kTilesM * 64; }

  /// The `locate` of WarpSums.
  auto pixels_of(unsigned tile, int warp) const {
    const unsigned first = first_pixel(tile) + first_row(warp) + warp % 4 * 16;
    return [=, this](int m, int pixel) { return locate(first + 64 * m + pixel); };
  }

  const Arguments& arguments_;
};
