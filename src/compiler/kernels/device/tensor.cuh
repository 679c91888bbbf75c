#pragma once

// Tensor access for all kernels. A kernel's source is this file, then a generated `struct Config`
// with the layer's constants, then the kernel's own file.

#include "compiler/kernels/device/ptx.cuh"
#include "compiler/kernels/device/scalar.cuh"

/// The first parameter of every kernel. Mirrors KernelArguments in tactic.hpp.
struct Arguments {
  void* addresses[16];
  int batch;
  bool runs_backwards;
  unsigned char* overflow_flags;

  /// Returns `i`, counted from the end of `count` if this launch runs through the batch backwards.
  unsigned piece(unsigned i, unsigned count) const { return runs_backwards ? count - 1 - i : i; }
};

/// A kernel may start before earlier ones end, so it must call this before it touches anything but
/// constants. The call also lets the next kernel start.
inline void wait_for_inputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <typename... Types>
struct List {};

template <int... kValues>
struct Ints {
  static constexpr int kCount = sizeof...(kValues);

  static constexpr int at(int position) {
    int i = 0;
    return ((i++ == position ? kValues : 0) + ...);
  }
};

template <typename T, int kLength>
struct Vector {
  T at[kLength];
};

template <typename To, typename From, int kLength>
Vector<To, kLength> convert_each(const Vector<From, kLength>& values) {
  Vector<To, kLength> converted;
#pragma unroll
  for (int i = 0; i < kLength; ++i) {
    converted.at[i] = convert<To>(values.at[i]);
  }
  return converted;
}

template <int kRank>
struct Index {
  int item;
  int at[kRank];
};

template <int kBytes>
auto make_word() {
  if constexpr (kBytes == 16) {
    return uint4{};
  } else if constexpr (kBytes == 8) {
    return uint2{};
  } else if constexpr (kBytes == 4) {
    return 0U;
  } else if constexpr (kBytes == 2) {
    return static_cast<unsigned short>(0);
  } else {
    return Uint8{};
  }
}

template <int kBytes>
using Word = decltype(make_word<kBytes>());

/// A strided tensor at `addresses[kSlot]`. An element's address is aligned to `kAlignment` elements
/// if its index along the contiguous axis is. A broadcast axis has stride 0. If `kIsChecked`,
/// storing a value that is not finite in float16 sets the item's overflow flag.
template <typename Stored, int kSlot, Int64 kItemStride, typename Strides, int kAlignment,
          bool kIsChecked = false>
struct View {
  using Value = Choice<kSame<Stored, Half> || kIsScaled<Stored>, float, Stored>;
  using At = Index<Strides::kCount>;
  template <int kPack>
  using Packed = Word<kPack * sizeof(Stored)>;

  static constexpr bool kIsConstant = kItemStride == 0;

  static constexpr int stride(int axis) { return Strides::at(axis); }

  /// True if aligned runs of 16 bytes of `Element` lie along `axis`.
  template <typename Element>
  static constexpr bool has_vectors_of(int axis) {
    return kSame<Stored, Element> && stride(axis) == 1 && kAlignment * sizeof(Stored) == 16;
  }

  static Stored* address(const Arguments& arguments, const At& index) {
    int offset = 0;
#pragma unroll
    for (int axis = 0; axis < Strides::kCount; ++axis) {
      offset += index.at[axis] * stride(axis);
    }
    return static_cast<Stored*>(arguments.addresses[kSlot]) + index.item * kItemStride + offset;
  }

  static Value load(const Arguments& arguments, const At& index) {
    return convert<Value>(*address(arguments, index));
  }

  static void store(const Arguments& arguments, const At& index, Value value) {
    *address(arguments, index) = convert<Stored>(value);
    check(arguments, index, 1, Vector<Value, 1>{{value}});
  }

  /// Loads `kWidth` elements along `kAxis`, from a multiple of `kWidth`; `count` are in bounds.
  template <int kAxis, int kWidth>
  static Vector<Value, kWidth> load(const Arguments& arguments, const At& index, int count) {
    constexpr int kPack = pack_size(kAxis, kWidth);
    const Stored* from = address(arguments, index);
    Vector<Value, kWidth> values;
    if (kPack > 1 && count == kWidth) {
#pragma unroll
      for (int i = 0; i < kWidth; i += kPack) {
        unpack<kPack>(*reinterpret_cast<const Packed<kPack>*>(from + i), values.at + i);
      }
    } else {
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        values.at[i] = i < count ? convert<Value>(from[i * stride(kAxis)]) : Value{};
      }
    }
    return values;
  }

  template <int kAxis, int kWidth>
  static void store(const Arguments& arguments, const At& index, int count,
                    const Vector<Value, kWidth>& values) {
    constexpr int kPack = pack_size(kAxis, kWidth);
    Stored* to = address(arguments, index);
    if (kPack > 1 && count == kWidth) {
#pragma unroll
      for (int i = 0; i < kWidth; i += kPack) {
        *reinterpret_cast<Packed<kPack>*>(to + i) = pack<kPack>(values.at + i);
      }
    } else {
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        if (i < count) {
          to[i * stride(kAxis)] = convert<Stored>(values.at[i]);
        }
      }
    }
    check(arguments, index, count, values);
  }

  /// Sets the overflow flag if one of the first `count` values is not finite in float16.
  template <int kWidth>
  static void check(const Arguments& arguments, const At& index, int count,
                    const Vector<Value, kWidth>& values) {
    if constexpr (kIsChecked) {
      constexpr float kRoundsToInfinity = 65520;
      bool overflows = false;
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        overflows |= i < count && !(fabsf(values.at[i]) < kRoundsToInfinity);
      }
      if (overflows && arguments.overflow_flags != nullptr) {
        arguments.overflow_flags[index.item] = 1;
      }
    }
  }

  template <int kPack>
  static void unpack(Packed<kPack> packed, Value* values) {
    if constexpr (kIsScaled<Stored> && kPack >= 4) {
      const auto words = bit_cast<Vector<unsigned, kPack / 4>>(packed);
#pragma unroll
      for (int i = 0; i < kPack; ++i) {
        values[i] = byte_as_float(words.at[i / 4], i % 4) * Stored::scale();
      }
    } else {
      const auto elements = bit_cast<Vector<Stored, kPack>>(packed);
#pragma unroll
      for (int i = 0; i < kPack; ++i) {
        values[i] = convert<Value>(elements.at[i]);
      }
    }
  }

  template <int kPack>
  static Packed<kPack> pack(const Value* values) {
    if constexpr (kIsScaled<Stored> && kPack >= 4) {
      const float inverse = 1 / Stored::scale();
      Vector<unsigned, kPack / 4> words{};
#pragma unroll
      for (int i = kPack - 2; i >= 0; i -= 2) {
        words.at[i / 4] = push_bytes(words.at[i / 4], values[i] * inverse, values[i + 1] * inverse);
      }
      return bit_cast<Packed<kPack>>(words);
    } else {
      Vector<Stored, kPack> elements;
#pragma unroll
      for (int i = 0; i < kPack; ++i) {
        elements.at[i] = convert<Stored>(values[i]);
      }
      return bit_cast<Packed<kPack>>(elements);
    }
  }

 private:
  static constexpr int pack_size(int axis, int width) {
    return stride(axis) == 1 ? lesser(width, kAlignment) : 1;
  }
};

/// A thread's position in a tensor: `kWidth` elements along `kAxis`. Each block covers `kPerBlock`
/// such positions, and the last axis of `Order` varies fastest.
template <typename Extents, typename Order, int kVectorAxis, int kVectorWidth, int kPerBlock>
struct Coord {
  static constexpr int kRank = Extents::kCount;
  static constexpr int kAxis = kVectorAxis;
  static constexpr int kWidth = kVectorWidth;

  Index<kRank> index;
  int count;    ///< How many of the `kWidth` elements are in bounds.
  bool exists;  ///< If false, `index` is still safe to read at.

  explicit Coord(unsigned position_in_block = threadIdx.x) {
    constexpr unsigned kBlocksPerItem = divide_up(coords(), kPerBlock);
    unsigned rest = blockIdx.x % kBlocksPerItem * kPerBlock + position_in_block;
    index.item = blockIdx.x / kBlocksPerItem;
    exists = coords() % kPerBlock == 0 || rest < coords();
#pragma unroll
    for (int i = kRank - 1; i >= 0; --i) {
      const int axis = Order::at(i);
      index.at[axis] = rest % coords_along(axis);
      rest /= coords_along(axis);
    }
    index.at[kAxis] *= kWidth;
    constexpr int kExtent = Extents::at(kAxis);
    count = kExtent % kWidth == 0 ? kWidth : min(kWidth, kExtent - index.at[kAxis]);
  }

 private:
  static constexpr unsigned coords_along(int axis) {
    return divide_up(Extents::at(axis), axis == kAxis ? kWidth : 1);
  }

  static constexpr int coords() {
    int product = 1;
    for (int axis = 0; axis < kRank; ++axis) {
      product *= coords_along(axis);
    }
    return product;
  }
};

/// Safe to call before wait_for_inputs.
template <int kRank, typename... Views>
void prefetch_constants(List<Views...>, const Arguments& arguments, const Index<kRank>& index) {
  ((Views::kIsConstant ? prefetch(Views::address(arguments, index)) : void()), ...);
}

template <typename Fused, int kWidth, typename... Values>
auto apply_to_each(const Vector<Values, kWidth>&... operands) {
  Vector<decltype(Fused::apply(operands.at[0]...)), kWidth> results;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    results.at[i] = Fused::apply(operands.at[i]...);
  }
  return results;
}

/// Evaluates the fused expression on the `given` vectors, followed by those of `Views` at `index`.
template <typename Fused, int kAxis, int kWidth, int kRank, typename... Views, typename... Given>
auto evaluate(List<Views...>, const Arguments& arguments, const Index<kRank>& index, int count,
              const Given&... given) {
  return apply_to_each<Fused, kWidth>(
      given..., Views::template load<kAxis, kWidth>(arguments, index, count)...);
}
