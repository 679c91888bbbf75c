#pragma once

// Tensors that are never stored. Like a View, each has an index type `At` and a `load`, which here
// computes one element on demand.

/// A transpose, a slice or a broadcast. The input's axis `i` follows axis `Axes::at(i)`.
template <typename Input, int kRank, typename Axes, typename Starts, typename Strides>
struct Remapped {
  using At = Index<kRank>;

  static auto load(const Arguments& arguments, const At& index) {
    typename Input::At from{index.item};
#pragma unroll
    for (int i = 0; i < Axes::kCount; ++i) {
      from.at[i] = Starts::at(i) + Strides::at(i) * index.at[Axes::at(i)];
    }
    return Input::load(arguments, from);
  }
};

template <typename Input, typename InputExtents, typename Extents>
struct Reshaped {
  using At = Index<Extents::kCount>;

  static auto load(const Arguments& arguments, const At& index) {
    unsigned position = 0;
#pragma unroll
    for (int i = 0; i < Extents::kCount; ++i) {
      position = position * Extents::at(i) + index.at[i];
    }
    typename Input::At from{index.item};
#pragma unroll
    for (int i = InputExtents::kCount - 1; i >= 0; --i) {
      from.at[i] = position % InputExtents::at(i);
      position /= InputExtents::at(i);
    }
    return Input::load(arguments, from);
  }
};

/// A concatenation along `kAxis`, in which `Second` begins at `kBorder`.
template <typename First, typename Second, int kAxis, int kBorder>
struct Joined {
  using At = typename First::At;

  static auto load(const Arguments& arguments, At index) {
    if (index.at[kAxis] < kBorder) {
      return First::load(arguments, index);
    }
    index.at[kAxis] -= kBorder;
    return Second::load(arguments, index);
  }
};

template <typename Fused, int kRank, typename... Inputs>
struct Computed {
  using At = Index<kRank>;

  static auto load(const Arguments& arguments, const At& index) {
    return Fused::apply(Inputs::load(arguments, index)...);
  }
};

template <typename Input, typename Weights, int kAxis, int kExtent>
struct SoftmaxMeanOf {
  using At = typename Input::At;

  static float load(const Arguments& arguments, At index) {
    float values[kExtent];
#pragma unroll
    for (int i = 0; i < kExtent; ++i) {
      index.at[kAxis] = i;
      values[i] = Input::load(arguments, index);
    }
    float maximum = values[0];
#pragma unroll
    for (int i = 1; i < kExtent; ++i) {
      maximum = fmaxf(maximum, values[i]);
    }
    float total = 0;
    float weighted = 0;
#pragma unroll
    for (int i = 0; i < kExtent; ++i) {
      const float share = __expf(values[i] - maximum);
      total += share;
      weighted += share * Weights::load(arguments, {0, {i}});
    }
    return weighted / total;
  }
};
