#pragma once

// The base of all reductions. A row is the elements behind one result: the extents `Config::Spans`,
// starting at that result's index. `kThreadsPerRow` threads share a row.

struct Row : Config {
  static constexpr int kRank = RowCoord::kRank;
  static constexpr int kRowsPerBlock = kThreads / kThreadsPerRow;
  using Piece = Vector<Input::Value, kWidth>;

  /// This thread's index among those of its row, such that adjacent threads read adjacent memory.
  const int rank = kThreadsAreAdjacent ? threadIdx.x % kThreadsPerRow : threadIdx.x / kRowsPerBlock;
  const RowCoord coord{kThreadsAreAdjacent ? threadIdx.x / kThreadsPerRow
                                           : threadIdx.x % kRowsPerBlock};

  bool writes_result() const { return coord.exists && rank == 0; }

  static constexpr int kIters = divide_up(kLength, kThreadsPerRow* kWidth);
  /// If a thread's share of the row is short, it is loaded once and held in registers.
  static constexpr bool kIsHeld = kIters <= 8 && kIters * kWidth <= 32;
  Piece held[kIsHeld ? kIters : 1];

  /// Calls wait_for_inputs.
  explicit Row(const Arguments& arguments) {
    prefetch_operands(arguments);
    wait_for_inputs();
    if constexpr (kIsHeld) {
      for_each_place([&](int iter, const Input::At& index) {
        held[iter] = Input::load<kAxis, kWidth>(arguments, index, kWidth);
      });
    }
  }

  /// Calls `visit(index, elements)` for this thread's pieces, of `kWidth` elements along `kAxis`.
  template <typename Visit>
  void for_each_piece(const Arguments& arguments, Visit visit) const {
    for_each_place([&](int iter, const Input::At& index) {
      visit(index, kIsHeld ? held[iter] : Input::load<kAxis, kWidth>(arguments, index, kWidth));
    });
  }

  template <typename Visit>
  void for_each_place(Visit visit) const {
#pragma unroll(kIters <= 8 ? kIters : 4)
    for (int iter = 0; iter < kIters; ++iter) {
      unsigned rest = (iter * kThreadsPerRow + rank) * kWidth;
      if (kLength % (kThreadsPerRow * kWidth) != 0 && rest >= kLength) {
        break;
      }
      Input::At index = coord.index;
#pragma unroll
      for (int axis = kRank - 1; axis >= 0; --axis) {
        index.at[axis] += rest % Spans::at(axis);
        rest /= Spans::at(axis);
      }
      visit(iter, index);
    }
  }

  /// Folds this thread's elements with `add(total, element, position along kAxis)`, and the
  /// threads' totals with `join`. The whole block must call this, and every thread gets a result.
  template <typename Total, typename Add, typename Join>
  Total fold(const Arguments& arguments, Total total, Add add, Join join) const {
    for_each_piece(arguments, [&](const Input::At& index, const Piece& piece) {
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        total = add(total, piece.at[i], index.at[kAxis] + i);
      }
    });
    return across_threads(total, join);
  }

  template <typename Term>
  float sum(const Arguments& arguments, Term term) const {
    return fold(
        arguments, 0.0f, [&](float total, float x, int at) { return total + term(x, at); },
        [](float a, float b) { return a + b; });
  }

  float maximum(const Arguments& arguments) const {
    return fold(
        arguments, -kInfinity, [](float a, float x, int) { return fmaxf(a, x); },
        [](float a, float b) { return fmaxf(a, b); });
  }

  /// Writes `map(element)` for each element of the row, through the epilogue.
  template <typename Map, typename Layer = Config>
  void transform(const Arguments& arguments, Map map) const {
    const auto finish = [&](const Input::At& index, auto piece) {
#pragma unroll
      for (auto& value : piece.at) {
        value = map(value);
      }
      return evaluate<Layer, kAxis, kWidth>(typename Layer::Operands{}, arguments, index, kWidth,
                                            piece);
    };
    if (!coord.exists) {
      return;
    }
    if constexpr (kIsHeld) {
      // All loads come before any store, or each load would wait for the store before it.
      decltype(finish({}, held[0])) results[kIters];
      for_each_place([&](int iter, auto index) { results[iter] = finish(index, held[iter]); });
      for_each_place([&](int iter, auto index) {
        Output::store<kAxis>(arguments, index, kWidth, results[iter]);
      });
    } else {
      for_each_piece(arguments, [&](auto index, auto piece) {
        Output::store<kAxis>(arguments, index, kWidth, finish(index, piece));
      });
    }
  }

 private:
  /// A norm reads its scale and bias last, and with few rows nothing else hides their latency.
  template <typename Layer = Config>
  void prefetch_operands(const Arguments& arguments) const {
    if constexpr (kIsHeld && requires { Layer::kPrefetchesOperands; }) {
      for_each_place([&](int, const Input::At& index) {
        prefetch_constants(typename Layer::Operands{}, arguments, index);
      });
    }
  }

  template <typename Total, typename Join>
  Total across_threads(Total total, Join join) const {
    if constexpr (kThreadsPerRow == 1) {
      return total;
    } else if constexpr (kThreadsAreAdjacent && kSame<Total, float>) {
#pragma unroll
      for (int distance = lesser(kThreadsPerRow, 32) / 2; distance > 0; distance /= 2) {
        total = join(total, __shfl_xor_sync(~0U, total, distance));
      }
      if constexpr (kThreadsPerRow > 32) {
        __shared__ float by_warp[kThreads / 32];
        if (threadIdx.x % 32 == 0) {
          by_warp[threadIdx.x / 32] = total;
        }
        __syncthreads();
        const float* row_warps = by_warp + (threadIdx.x - rank) / 32;
        total = row_warps[0];
#pragma unroll
        for (int warp = 1; warp < kThreadsPerRow / 32; ++warp) {
          total = join(total, row_warps[warp]);
        }
        __syncthreads();
      }
      return total;
    } else {
      constexpr int kApart = kThreadsAreAdjacent ? 1 : kRowsPerBlock;
      __shared__ Total totals[kThreads];
      totals[threadIdx.x] = total;
      __syncthreads();
      for (int distance = kThreadsPerRow / 2; distance > 0; distance /= 2) {
        if (rank < distance) {
          totals[threadIdx.x] = join(totals[threadIdx.x], totals[threadIdx.x + distance * kApart]);
        }
        __syncthreads();
      }
      total = totals[threadIdx.x - rank * kApart];
      __syncthreads();
      return total;
    }
  }
};
