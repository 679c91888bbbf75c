#pragma once

// A row is the elements that give one result of a reduction: the extents `Config::Spans`, from the
// index of that result. A team of `kTeam` threads shares a row.

struct Row : Config {
  static constexpr int kRank = RowSite::kRank;
  static constexpr int kRowsPerBlock = kThreads / kTeam;
  using Piece = Vector<Input::Value, kWidth>;

  /// Neighbouring threads read neighbouring memory, whether that lies along a row or across rows.
  const int member = kTeamIsAdjacent ? threadIdx.x % kTeam : threadIdx.x / kRowsPerBlock;
  const RowSite site{kTeamIsAdjacent ? threadIdx.x / kTeam : threadIdx.x % kRowsPerBlock};

  bool writes_result() const { return site.exists && member == 0; }

  static constexpr int kTurns = divide_up(kLength, kTeam* kWidth);
  /// A short share of the row is loaded once, and stays in registers.
  static constexpr bool kIsHeld = kTurns <= 8 && kTurns * kWidth <= 32;
  Piece held[kIsHeld ? kTurns : 1];

  /// It waits for the kernel's inputs.
  explicit Row(const Arguments& arguments) {
    prefetch_operands(arguments);
    wait_for_inputs();
    if constexpr (kIsHeld) {
      for_each_place([&](int turn, const Input::At& index) {
        held[turn] = Input::load<kAxis, kWidth>(arguments, index, kWidth);
      });
    }
  }

  /// Calls `visit(index, elements)` for this thread's pieces, of `kWidth` elements along `kAxis`.
  template <typename Visit>
  void for_each_piece(const Arguments& arguments, Visit visit) const {
    for_each_place([&](int turn, const Input::At& index) {
      visit(index, kIsHeld ? held[turn] : Input::load<kAxis, kWidth>(arguments, index, kWidth));
    });
  }

  template <typename Visit>
  void for_each_place(Visit visit) const {
#pragma unroll(kTurns <= 8 ? kTurns : 4)
    for (int turn = 0; turn < kTurns; ++turn) {
      unsigned rest = (turn * kTeam + member) * kWidth;
      if (kLength % (kTeam * kWidth) != 0 && rest >= kLength) {
        break;
      }
      Input::At index = site.index;
#pragma unroll
      for (int axis = kRank - 1; axis >= 0; --axis) {
        index.at[axis] += rest % Spans::at(axis);
        rest /= Spans::at(axis);
      }
      visit(turn, index);
    }
  }

  /// Folds the row's elements with `add(total, element, position along kAxis)`, and the members'
  /// totals with `join`. Every member gets the result. The whole block must call it.
  template <typename Total, typename Add, typename Join>
  Total fold(const Arguments& arguments, Total total, Add add, Join join) const {
    for_each_piece(arguments, [&](const Input::At& index, const Piece& piece) {
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        total = add(total, piece.at[i], index.at[kAxis] + i);
      }
    });
    return across_team(total, join);
  }

  template <typename Term>
  float sum(const Arguments& arguments, Term term) const {
    return fold(
        arguments, 0.0f, [&](float total, float x, int at) { return total + term(x, at); },
        [](float a, float b) { return a + b; });
  }

  float maximum(const Arguments& arguments) const {
    return fold(
        arguments, -kInfinity, [](float most, float x, int) { return fmaxf(most, x); },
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
    if (!site.exists) {
      return;
    }
    if constexpr (kIsHeld) {
      // All loads come before any store, or each would wait for the store before it.
      decltype(finish({}, held[0])) results[kTurns];
      for_each_place([&](int turn, auto index) { results[turn] = finish(index, held[turn]); });
      for_each_place([&](int turn, auto index) {
        Output::store<kAxis>(arguments, index, kWidth, results[turn]);
      });
    } else {
      for_each_piece(arguments, [&](auto index, auto piece) {
        Output::store<kAxis>(arguments, index, kWidth, finish(index, piece));
      });
    }
  }

 private:
  /// A norm needs its scales last, and nothing else would hide their way from memory.
  template <typename Layer = Config>
  void prefetch_operands(const Arguments& arguments) const {
    if constexpr (kIsHeld && requires { typename Layer::Operands; }) {
      for_each_place([&](int, const Input::At& index) {
        prefetch_constants(typename Layer::Operands{}, arguments, index);
      });
    }
  }

  template <typename Total, typename Join>
  Total across_team(Total total, Join join) const {
    if constexpr (kTeam == 1) {
      return total;
    } else if constexpr (kTeamIsAdjacent && kSame<Total, float>) {
#pragma unroll
      for (int distance = lesser(kTeam, 32) / 2; distance > 0; distance /= 2) {
        total = join(total, __shfl_xor_sync(~0U, total, distance));
      }
      if constexpr (kTeam > 32) {
        __shared__ float by_warp[kThreads / 32];
        if (threadIdx.x % 32 == 0) {
          by_warp[threadIdx.x / 32] = total;
        }
        __syncthreads();
        const float* team = by_warp + (threadIdx.x - member) / 32;
        total = team[0];
#pragma unroll
        for (int warp = 1; warp < kTeam / 32; ++warp) {
          total = join(total, team[warp]);
        }
        __syncthreads();
      }
      return total;
    } else {
      constexpr int kApart = kTeamIsAdjacent ? 1 : kRowsPerBlock;
      __shared__ Total totals[kThreads];
      totals[threadIdx.x] = total;
      __syncthreads();
      for (int distance = kTeam / 2; distance > 0; distance /= 2) {
        if (member < distance) {
          totals[threadIdx.x] = join(totals[threadIdx.x], totals[threadIdx.x + distance * kApart]);
        }
        __syncthreads();
      }
      total = totals[threadIdx.x - member * kApart];
      __syncthreads();
      return total;
    }
  }
};
