// Depthwise convolution. Adjacent threads have adjacent channels, and then adjacent tiles.

#include "compiler/kernels/depthwise/depthwise_tile.cuh"

extern "C" __global__ __launch_bounds__(Config::kThreads) void conv_depthwise(Arguments arguments) {
  using Tile = DepthwiseTile;
  const unsigned thread = arguments.piece(blockIdx.x, gridDim.x) * Config::kThreads + threadIdx.x;
  const unsigned image = thread / (Tile::kVectors * Tile::kTilesPerImage);
  Tile tile(arguments, thread % Tile::kVectors);
  wait_for_inputs();
  if (image < arguments.batch * Config::kImages) {
    tile.compute(image, thread / Tile::kVectors % Tile::kTilesPerImage);
    tile.store();
  }
}
