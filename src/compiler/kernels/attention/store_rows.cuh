#pragma once

/// Stores a warp's 16 rows at `corner`. The output has `rows` and `columns` left from there.
/// Neighbouring lanes first swap the halves of two fragments, so that a row's four lanes write 16
/// adjacent columns, which are whole sectors of memory.
template <typename Output, int kFragments, int kRank>
void store_rows(const Arguments& arguments, const float (&sums)[kFragments][4],
                const Index<kRank>& corner, int rows, int columns) {
  const bool is_odd = threadIdx.x % 2 == 1;
  columns = min(columns, 8 * kFragments);
#pragma unroll
  for (int i = 0; i < divide_up(kFragments, 2) * 2; ++i) {
    const float* left = sums[i / 2 * 2] + i % 2 * 2;
    const float* right = sums[lesser(i / 2 * 2 + 1, kFragments - 1)] + i % 2 * 2;
    Vector<float, 4> values;
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const float received = __shfl_xor_sync(~0U, is_odd ? left[j] : right[j], 1);
      values.at[j] = is_odd ? received : left[j];
      values.at[2 + j] = is_odd ? right[j] : received;
    }
    const int row = threadIdx.x % 32 / 4 + i % 2 * 8;
    const int column = i / 2 * 16 + threadIdx.x % 2 * 8 + threadIdx.x % 4 / 2 * 4;
    Index<kRank> to = corner;
    to.at[kRank - 2] += row;
    to.at[kRank - 1] += column;
    if (row < rows && column < columns) {
      Output::template store<kRank - 1>(arguments, to, min(4, columns - column), values);
    }
  }
}
