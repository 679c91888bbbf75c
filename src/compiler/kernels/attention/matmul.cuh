// A product of two tensors with any strides and types. A block computes a tile of the result, and
// each of its warps 16 rows of that. Products with constant weights are convolutions instead.

#include "compiler/kernels/attention/tile.cuh"

struct MatMul : Config {
  static constexpr int kRow = TileSite::kRank - 2;
  static constexpr int kColumn = TileSite::kRank - 1;
  static constexpr int kBlockRows = kThreads / 32 * 16;
  using LeftTile = Tile<kBlockRows, kSlab>;
  using RightTile = Tile<kBlockColumns, kSlab>;

  // There are two stages: one is filled while the other is multiplied.
  static LeftTile left(int slab) { return {shared_vectors + slab % 2 * LeftTile::kVectors}; }
  static RightTile right(int slab) {
    return {shared_vectors + 2 * LeftTile::kVectors + slab % 2 * RightTile::kVectors};
  }

  static void start_slab(const Arguments& arguments, const Output::At& corner, int slab) {
    const int depth = kDepth - slab * kSlab;
    Output::At from = corner;
    from.at[kColumn] = slab * kSlab;
    left(slab).start_load<Left, kRow, kColumn>(arguments, from, kRows - corner.at[kRow], depth);
    from = corner;
    from.at[kRow] = slab * kSlab;
    right(slab).start_load<Right, kColumn, kRow>(arguments, from, kColumns - corner.at[kColumn],
                                                 depth);
    commit_copies();
  }

  static void run(const Arguments& arguments) {
    Output::At corner = TileSite(0).index;
    corner.at[kRow] *= kBlockRows;
    corner.at[kColumn] *= kBlockColumns;
    const int warp_row = threadIdx.x / 32 * 16;
    wait_for_inputs();

    float sums[kBlockColumns / 8][4] = {};
    start_slab(arguments, corner, 0);
#pragma unroll 1
    for (int slab = 0; slab * kSlab < kDepth; ++slab) {
      wait_for_copies<0>();
      if ((slab + 1) * kSlab < kDepth) {
        start_slab(arguments, corner, slab + 1);
      }
      multiply_rows(sums, left(slab), warp_row, right(slab), 0);
    }
    corner.at[kRow] += warp_row;
    store_rows(arguments, sums, corner, kRows - corner.at[kRow], kColumns - corner.at[kColumn]);
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads) void matmul(Arguments arguments) {
  MatMul::run(arguments);
}
