#pragma once

// A matrix tile in shared memory, laid out for ldmatrix: row-major, in `Config::Math`'s type, and
// padded with zeros.

extern __shared__ uint4 shared_vectors[];

template <int kRows, int kColumns>
struct Tile {
  using Element = Config::Math::Element;
  static constexpr int kPerVector = 16 / sizeof(Element);
  /// One mma covers a k-step of two vectors along a row.
  static constexpr int kKSteps = divide_up(kColumns, 2 * kPerVector);
  /// Odd, so that the 8 rows that ldmatrix reads at once lie in different banks.
  static constexpr int kPitch = 2 * kKSteps + 1;
  static constexpr int kVectors = kRows * kPitch;

  uint4* vectors;

  /// Starts loading the tile at `corner`. The matrix has `rows` and `columns` left from there.
  template <typename Matrix, int kRowAxis, int kColumnAxis>
  void start_load(const Arguments& arguments, const Matrix::At& corner, int rows,
                  int columns) const {
    constexpr bool kRowsAreRuns = Matrix::stride(kColumnAxis) == 1;
    constexpr int kPieces = kRows * 2 * kKSteps;
    constexpr int kPasses = divide_up(kPieces, Config::kThreads);
#pragma unroll(kPasses <= 8 ? kPasses : 2)
    for (int pass = 0; pass < kPasses; ++pass) {
      const unsigned piece = pass * Config::kThreads + threadIdx.x;
      if (kPieces % Config::kThreads != 0 && piece >= kPieces) {
        break;
      }
      const int row = kRowsAreRuns ? piece / (2 * kKSteps) : piece % kRows;
      const int vector = kRowsAreRuns ? piece % (2 * kKSteps) : piece / kRows;
      const int count = row < rows ? min(max(columns - vector * kPerVector, 0), kPerVector) : 0;
      typename Matrix::At from = corner;
      from.at[kRowAxis] += count > 0 ? row : 0;
      from.at[kColumnAxis] += count > 0 ? vector * kPerVector : 0;
      uint4* to = vectors + row * kPitch + vector;
      if constexpr (Matrix::template has_vectors_of<Element>(kColumnAxis)) {
        start_copy(shared_address(to), Matrix::address(arguments, from), count * sizeof(Element));
      } else {
        const auto values = Matrix::template load<kColumnAxis, kPerVector>(arguments, from, count);
        *to = bit_cast<uint4>(convert_each<Element>(values));
      }
    }
  }

  /// This lane's ldmatrix address for one k-step of the 16 rows from `row`.
  SharedAddress address(int row, int k_step) const {
    return shared_address(vectors + (row + threadIdx.x % 16) * kPitch + 2 * k_step +
                          threadIdx.x % 32 / 16);
  }

  Element at(int row, int column) const {
    return reinterpret_cast<const Element*>(vectors + row * kPitch)[column];
  }
};

/// `sums += left * right^T`, for 16 rows of `left` and `8 * kFragments` of `right`.
template <int kFragments, typename Left, typename Right>
void multiply_rows(float (&sums)[kFragments][4], Left left, int left_row, Right right,
                   int right_row) {
#pragma unroll
  for (int k_step = 0; k_step < Left::kKSteps; ++k_step) {
    const uint4 a = load_rows(left.address(left_row, k_step));
#pragma unroll
    for (int n = 0; n < kFragments; n += 2) {
      const uint4 b = load_rows(right.address(right_row + 8 * n, k_step));
      Config::Math::multiply(sums[n], a, b.x, b.z);
      Config::Math::multiply(sums[n + 1], a, b.y, b.w);
    }
  }
}
