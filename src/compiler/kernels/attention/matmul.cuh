// Matrix multiplication of two activations, with any strides and types. A block computes a tile,
// and each warp 16 of its rows. Products with constant weights run as convolutions instead.

#include "compiler/kernels/attention/store_rows.cuh"
#include "compiler/kernels/attention/tile.cuh"

struct MatMul : Config {
  static constexpr int kRow = TileCoord::kRank - 2;
  static constexpr int kColumn = TileCoord::kRank - 1;
  static constexpr int kBlockRows = kThreads / 32 * 16;
  using LeftTile = Tile<kBlockRows, kTileDepth>;
  using RightTile = Tile<kBlockColumns, kTileDepth>;

  static LeftTile left(int k_tile) { return {shared_vectors + k_tile % 2 * LeftTile::kVectors}; }
  static RightTile right(int k_tile) {
    return {shared_vectors + 2 * LeftTile::kVectors + k_tile % 2 * RightTile::kVectors};
  }

  static void start_tiles(const Arguments& arguments, const Output::At& corner, int k_tile) {
    const int depth = kDepth - k_tile * kTileDepth;
    Output::At from = corner;
    from.at[kColumn] = k_tile * kTileDepth;
    left(k_tile).start_load<Left, kRow, kColumn>(arguments, from, kRows - corner.at[kRow], depth);
    from = corner;
    from.at[kRow] = k_tile * kTileDepth;
    right(k_tile).start_load<Right, kColumn, kRow>(arguments, from, kColumns - corner.at[kColumn],
                                                   depth);
    commit_copies();
  }

  static void run(const Arguments& arguments) {
    Output::At corner = TileCoord(0).index;
    corner.at[kRow] *= kBlockRows;
    corner.at[kColumn] *= kBlockColumns;
    const int warp_row = threadIdx.x / 32 * 16;
    wait_for_inputs();

    float sums[kBlockColumns / 8][4] = {};
    start_tiles(arguments, corner, 0);
#pragma unroll 1
    for (int k_tile = 0; k_tile * kTileDepth < kDepth; ++k_tile) {
      wait_for_copies<0>();
      if ((k_tile + 1) * kTileDepth < kDepth) {
        start_tiles(arguments, corner, k_tile + 1);
      }
      multiply_rows(sums, left(k_tile), warp_row, right(k_tile), 0);
    }
    corner.at[kRow] += warp_row;
    store_rows<Output>(arguments, sums, corner, kRows - corner.at[kRow],
                       kColumns - corner.at[kColumn]);
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void matmul(Arguments arguments) {
  MatMul::run(arguments);
}
