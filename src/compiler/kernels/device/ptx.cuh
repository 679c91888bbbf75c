#pragma once

// Thin wrappers for cp.async, ldmatrix and mma.sync.

#include "compiler/kernels/device/scalar.cuh"

using SharedAddress = unsigned;

inline SharedAddress shared_address(const void* pointer) {
  return static_cast<SharedAddress>(__cvta_generic_to_shared(pointer));
}

/// Starts copying `bytes` (0 to 16) to shared memory, and fills the rest of 16 with zeros.
inline void start_copy(SharedAddress to, const void* from, int bytes) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes)
               : "memory");
#else
  // Turing has no cp.async. An aligned vector never crosses the end of the arena, so loading all 16
  // bytes is safe.
  const uint4 loaded = bytes > 0 ? *static_cast<const uint4*>(from) : uint4{};
  const auto keep = [&](unsigned word, int first_byte) {
    const int kept = bytes - first_byte;
    return kept >= 4 ? word : word & ((1U << 8 * max(kept, 0)) - 1);
  };
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(keep(loaded.x, 0)),
               "r"(keep(loaded.y, 4)), "r"(keep(loaded.z, 8)), "r"(keep(loaded.w, 12))
               : "memory");
#endif
}

inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all but the last `kPending` groups of copies, and synchronises the block.
template <int kPending>
void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
  __syncthreads();
}

/// Volatile, so that the compiler does not delay a prefetch.
inline uint4 load_constant(const uint4* from) {
  uint4 words;
  asm volatile("ld.global.nc.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(from));
  return words;
}

inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// Loads 16 rows of 32 bytes as the A operand of an mma. Lane i gives the address of the first half
/// of row i, and lane i + 16 the address of its second half.
inline uint4 load_rows(SharedAddress half_row) {
  uint4 words;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "r"(half_row)
               : "memory");
  return words;
}

/// Loads 16 rows of 16 halves transposed, as the B operands of two mmas: (x, y) and (z, w).
inline uint4 load_columns(SharedAddress half_row) {
  uint4 words;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "r"(half_row)
               : "memory");
  return words;
}

inline unsigned pack_halves(float low, float high) {
  unsigned word;
  asm("mov.b32 %0, {%1, %2};"
      : "=r"(word)
      : "h"(convert<Half>(low).bits), "h"(convert<Half>(high).bits));
  return word;
}

/// Reduces `x` over the four neighbouring lanes that hold one row of a fragment.
template <typename Join>
float across_row(float x, Join join) {
  x = join(x, __shfl_xor_sync(~0U, x, 1));
  return join(x, __shfl_xor_sync(~0U, x, 2));
}

inline float row_sum(float x) {
  return across_row(x, [](float a, float b) { return a + b; });
}

// Each `multiply` adds a 16x8 product over 32 bytes of K to `sums`. A lane holds two columns, from
// 2 * (lane % 4): first of row lane / 4, and then of the row 8 below.

struct Fp16Math {
  using Element = Half;
  using Sum = float;

  static void multiply(float (&sums)[4], uint4 a, unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#else
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%6, %7}, {%9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#endif
  }
};

struct Int8Math {
  using Element = Int8;
  using Sum = int;

  static void multiply(int (&sums)[4], uint4 a, unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#else
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%4}, {%8}, {%0, %1};"
        "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%2, %3}, {%5}, {%8}, {%2, %3};"
        "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%6}, {%9}, {%0, %1};"
        "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%2, %3}, {%7}, {%9}, {%2, %3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#endif
  }
};

struct Tf32Math {
  using Element = float;
  using Sum = float;

  static void multiply(float (&sums)[4], uint4 a, unsigned b0, unsigned b1) {
    multiply_truncated(sums, {a.x + kHalfUlp, a.y + kHalfUlp, a.z + kHalfUlp, a.w + kHalfUlp},
                       b0 + kHalfUlp, b1 + kHalfUlp);
  }

 protected:
  /// Tensor cores truncate the low 13 bits. Adding half a TF32 ulp makes them round instead.
  static constexpr unsigned kHalfUlp = 0x1000;

  static void multiply_truncated(float (&sums)[4], uint4 a, unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
  }
};

/// Float32 as three TF32 products (3xTF32): each operand is split into a big and a small part, and
/// only small * small is dropped. An infinite operand gives NaN.
struct SplitTf32Math : Tf32Math {
  static unsigned big(unsigned x) { return (x + kHalfUlp) & -(2 * kHalfUlp); }
  static unsigned small(unsigned x) {
    return __float_as_uint(__uint_as_float(x) - __uint_as_float(big(x)));
  }

  static void multiply(float (&sums)[4], uint4 a, unsigned b0, unsigned b1) {
    const uint4 big_a{big(a.x), big(a.y), big(a.z), big(a.w)};
    // Tensor cores truncate as they accumulate, so ordinary FP32 adds keep the running total.
    float partial[4] = {};
    multiply_truncated(partial, {small(a.x), small(a.y), small(a.z), small(a.w)}, big(b0), big(b1));
    multiply_truncated(partial, big_a, small(b0), small(b1));
    multiply_truncated(partial, big_a, big(b0), big(b1));
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      sums[i] += partial[i];
    }
  }
};

/// Emulates the mma on the FP32 cores. The shuffles are not volatile, so that products with a
/// common operand can share them.
struct Fp32Math {
  using Element = float;
  using Sum = float;

  static float from_lane(unsigned word, unsigned lane) {
    float value;
    asm("shfl.sync.idx.b32 %0, %1, %2, 31, -1;" : "=f"(value) : "r"(word), "r"(lane));
    return value;
  }

  static void multiply(float (&sums)[4], uint4 a, unsigned b0, unsigned b1) {
    const unsigned row_holders = threadIdx.x % 32 / 4 * 4;
    const unsigned column_holders = threadIdx.x % 4 * 8;
#pragma unroll
    for (int k = 0; k < 8; ++k) {
      const float upper = from_lane(k < 4 ? a.x : a.z, row_holders + k % 4);
      const float lower = from_lane(k < 4 ? a.y : a.w, row_holders + k % 4);
      const float left = from_lane(k < 4 ? b0 : b1, column_holders + k % 4);
      const float right = from_lane(k < 4 ? b0 : b1, column_holders + 4 + k % 4);
      sums[0] += upper * left;
      sums[1] += upper * right;
      sums[2] += lower * left;
      sums[3] += lower * right;
    }
  }
};
