// Computes the scores of every row of a detector's output, and the other columns only for rows that
// pass the threshold. A block takes 32 rows, so one bit mask says which passed.

#include "compiler/kernels/pointwise/score_gate.cuh"

using framejet::ScoreGate;

inline constexpr int kWarps = Config::kThreads / 32;

inline Config::Output::At place(int item, int row, int column) {
  Config::Output::At index{item};
  index.at[Config::kRowAxis] = min(row, Config::kRows - 1);
  index.at[Config::kColumnAxis] = column;
  return index;
}

inline bool passes(const Arguments& arguments, const ScoreGate& gate, int item, int row,
                   int score) {
  const int column = max(gate.first_column + score, ScoreGate::kBoxColumns);
  return Config::Lazy::load(arguments, place(item, row, column)) >= gate.min_score;
}

/// Returns a bit mask of the rows that this warp found to pass.
inline unsigned find_rows(const Arguments& arguments, const ScoreGate& gate, int item, int first) {
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;
  if (gate.columns == 1) {
    return __ballot_sync(~0U, warp == 0 && passes(arguments, gate, item, first + lane, 0));
  }
  // A convolution stores a row's scores contiguously, so adjacent lanes read adjacent scores.
  constexpr int kOwnRows = 32 / kWarps;
  unsigned found = 0;
  for (int start = 0; start < gate.columns; start += 32) {
    const int score = min(start + lane, gate.columns - 1);
#pragma unroll
    for (int i = 0; i < kOwnRows; ++i) {
      found |= unsigned{passes(arguments, gate, item, first + warp * kOwnRows + i, score)} << i;
    }
  }
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    found |= __shfl_xor_sync(~0U, found, distance);
  }
  return found << (warp * kOwnRows);
}

extern "C" __global__ __launch_bounds__(Config::kThreads) void lazy_head_rows(Arguments arguments,
                                                                              ScoreGate gate) {
  constexpr unsigned kBlocksPerItem = divide_up(Config::kRows, 32);
  __shared__ unsigned found_by_warp[kWarps];
  const int item = blockIdx.x / kBlocksPerItem;
  const int first = blockIdx.x % kBlocksPerItem * 32;
  const int rows = min(Config::kRows - first, 32);

  wait_for_inputs();
  const unsigned own = find_rows(arguments, gate, item, first);
  if (threadIdx.x % 32 == 0) {
    found_by_warp[threadIdx.x / 32] = own & (~0U >> (32 - rows));
  }
  __syncthreads();
  unsigned found = 0;
#pragma unroll
  for (int warp = 0; warp < kWarps; ++warp) {
    found |= found_by_warp[warp];
  }
  if (threadIdx.x < rows) {
    gate.passed[Int64{item} * Config::kRows + first + threadIdx.x] = found >> threadIdx.x & 1;
  }

  // Adjacent threads take the same column, which keeps the costly box arithmetic in few warps.
  const int count = __popc(found);
  for (int i = threadIdx.x; i < count * Config::kColumns; i += Config::kThreads) {
    const Config::Output::At index = place(item, first + __fns(found, 0, i % count + 1), i / count);
    Config::Output::store(arguments, index, Config::Lazy::load(arguments, index));
  }
}
