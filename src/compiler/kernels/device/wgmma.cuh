#pragma once

// Wrappers for wgmma: a warpgroup of four warps multiplies 64 rows by up to 256 columns, over 32
// bytes of depth. The instruction is asynchronous, and reads its operands from shared memory.

#include "compiler/kernels/device/ptx.cuh"

/// Rows of `kRowBytes` (32, 64 or 128) in shared memory, swizzled as the TMA writes them. The
/// swizzle depends only on the address, so a matrix may start at any row and k-step.
template <int kRowBytes>
struct SwizzledRows {
  unsigned start;  ///< In units of 16 bytes.

  /// In a cluster, the bits of an address above this name the block.
  static constexpr unsigned kBlockBytes = 1 << 18;

  static SwizzledRows at(SharedAddress address) { return {address % kBlockBytes / 16}; }
  SwizzledRows from(int row, int k_step) const {
    return {start + row * (kRowBytes / 16) + 2 * k_step};
  }

  /// This lane's address for load_rows, for one k-step of the first 16 rows. `own` is any address
  /// in this block.
  SharedAddress lane_address(int k_step, SharedAddress own) const {
    const unsigned vector =
        start + threadIdx.x % 16 * (kRowBytes / 16) + 2 * k_step + threadIdx.x % 32 / 16;
    return own / kBlockBytes * kBlockBytes + 16 * (vector ^ vector / 8 % (kRowBytes / 16));
  }

  unsigned long long descriptor() const {
    constexpr unsigned kSwizzle = kRowBytes == 128 ? 1 : (kRowBytes == 64 ? 2 : 3);
    constexpr unsigned long long kUpperWord = kSwizzle << 30 | 8 * kRowBytes / 16;
    return kUpperWord << 32 | start;
  }
};

/// Needed before the first wgmma, and whenever other instructions have touched the accumulators.
inline void open_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits for all but the warp's last `kPending` wgmma groups.
template <int kPending>
void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// Keeps the compiler from moving any use of `value` past this point.
inline void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
inline void pin(int& value) { asm volatile("" : "+r"(value)::"memory"); }
inline void pin(uint4& value) {
  asm volatile("" : "+r"(value.x), "+r"(value.y), "+r"(value.z), "+r"(value.w)::"memory");
}

template <typename T, int kLength>
void pin(T (&values)[kLength]) {
#pragma unroll
  for (int i = 0; i < kLength; ++i) {
    pin(values[i]);
  }
}

// wgmma lists every accumulator register, so each width needs its own text and operand numbers.
// clang-format off
#define NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7"
#define NAMES_32 NAMES_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_48 NAMES_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define NAMES_64 NAMES_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_80 NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define NAMES_96 NAMES_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define NAMES_112 NAMES_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define NAMES_128 NAMES_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_144 NAMES_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define NAMES_160 NAMES_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define NAMES_176 NAMES_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define NAMES_192 NAMES_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define NAMES_208 NAMES_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define NAMES_224 NAMES_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define NAMES_240 NAMES_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define NAMES_256 NAMES_240 ", %120, %121, %122, %123, %124, %125, %126, %127"

#define FRAGMENT(c, i) c(sums[i][0]), c(sums[i][1]), c(sums[i][2]), c(sums[i][3])
#define SUMS_16(c) FRAGMENT(c, 0), FRAGMENT(c, 1)
#define SUMS_32(c) SUMS_16(c), FRAGMENT(c, 2), FRAGMENT(c, 3)
#define SUMS_48(c) SUMS_32(c), FRAGMENT(c, 4), FRAGMENT(c, 5)
#define SUMS_64(c) SUMS_48(c), FRAGMENT(c, 6), FRAGMENT(c, 7)
#define SUMS_80(c) SUMS_64(c), FRAGMENT(c, 8), FRAGMENT(c, 9)
#define SUMS_96(c) SUMS_80(c), FRAGMENT(c, 10), FRAGMENT(c, 11)
#define SUMS_112(c) SUMS_96(c), FRAGMENT(c, 12), FRAGMENT(c, 13)
#define SUMS_128(c) SUMS_112(c), FRAGMENT(c, 14), FRAGMENT(c, 15)
#define SUMS_144(c) SUMS_128(c), FRAGMENT(c, 16), FRAGMENT(c, 17)
#define SUMS_160(c) SUMS_144(c), FRAGMENT(c, 18), FRAGMENT(c, 19)
#define SUMS_176(c) SUMS_160(c), FRAGMENT(c, 20), FRAGMENT(c, 21)
#define SUMS_192(c) SUMS_176(c), FRAGMENT(c, 22), FRAGMENT(c, 23)
#define SUMS_208(c) SUMS_192(c), FRAGMENT(c, 24), FRAGMENT(c, 25)
#define SUMS_224(c) SUMS_208(c), FRAGMENT(c, 26), FRAGMENT(c, 27)
#define SUMS_240(c) SUMS_224(c), FRAGMENT(c, 28), FRAGMENT(c, 29)
#define SUMS_256(c) SUMS_240(c), FRAGMENT(c, 30), FRAGMENT(c, 31)

#define PRODUCT(n, types, c, text, ...)                                                         \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n types " {" NAMES_##n "}, " text ";"       \
               : SUMS_##n(c) : __VA_ARGS__)

#define SHARED "l"(left.descriptor()), "l"(right.descriptor()), "n"(int{kAdds})
#define SHARED_TEXT(a, b, adds) "%" #a ", %" #b ", %" #adds
#define FROM_SHARED(n, ...)                                                                     \
  if constexpr (8 * kFragments != n) {                                                          \
  } else if constexpr (kSame<Math, Fp16Math>) {                                                 \
    PRODUCT(n, "k16.f32.f16.f16", "+f", SHARED_TEXT(__VA_ARGS__) ", 1, 1, 0, 0", SHARED);       \
  } else if constexpr (kSame<Math, Int8Math>) {                                                 \
    PRODUCT(n, "k32.s32.s8.s8", "+r", SHARED_TEXT(__VA_ARGS__), SHARED);                        \
  } else {                                                                                      \
    PRODUCT(n, "k8.f32.tf32.tf32", "+f", SHARED_TEXT(__VA_ARGS__) ", 1, 1", SHARED);            \
  }

#define HELD "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "l"(right.descriptor())
#define HELD_TEXT(x, y, z, w, b) "{%" #x ", %" #y ", %" #z ", %" #w "}, %" #b ", 1"
#define FROM_HELD(n, ...)                                                                       \
  if constexpr (8 * kFragments != n) {                                                          \
  } else if constexpr (!kTransposes) {                                                          \
    PRODUCT(n, "k16.f32.f16.f16", "+f", HELD_TEXT(__VA_ARGS__) ", 1, 1, 1", HELD);              \
  } else if constexpr (kSame<Math, Fp16Math>) {                                                 \
    PRODUCT(n, "k16.f32.f16.f16", "+f", HELD_TEXT(__VA_ARGS__) ", 1, 1, 0", HELD);              \
  } else {                                                                                      \
    PRODUCT(n, "k32.s32.s8.s8", "+r", HELD_TEXT(__VA_ARGS__), HELD);                            \
  }

/// Starts `sums += left * right^T`, or `=` unless `kAdds`. Each warp holds 16 of the rows, in the
/// fragments of Fp16Math.
template <typename Math, bool kAdds = true, int kFragments, typename Rows>
void start_product(typename Math::Sum (&sums)[kFragments][4], Rows left, Rows right) {
  static_assert(kFragments % 2 == 0 && (kFragments <= 26 || kFragments == 32));
  FROM_SHARED(16, 8, 9, 10) FROM_SHARED(32, 16, 17, 18) FROM_SHARED(48, 24, 25, 26)
  FROM_SHARED(64, 32, 33, 34) FROM_SHARED(80, 40, 41, 42) FROM_SHARED(96, 48, 49, 50)
  FROM_SHARED(112, 56, 57, 58) FROM_SHARED(128, 64, 65, 66) FROM_SHARED(144, 72, 73, 74)
  FROM_SHARED(160, 80, 81, 82) FROM_SHARED(176, 88, 89, 90) FROM_SHARED(192, 96, 97, 98)
  FROM_SHARED(208, 104, 105, 106) FROM_SHARED(256, 128, 129, 130)
}

/// Takes `left` from registers, in load_rows' layout. They must not change until the wgmma ends.
/// Unless `kTransposes`, it is `left * right`, for 16 rows of float16 in `right`.
template <typename Math, bool kTransposes = true, int kFragments, typename Rows>
void start_product(typename Math::Sum (&sums)[kFragments][4], uint4 left, Rows right) {
  static_assert(kFragments % 2 == 0 && (kFragments <= 12 || kFragments == 16));
  FROM_HELD(16, 8, 9, 10, 11, 12) FROM_HELD(32, 16, 17, 18, 19, 20)
  FROM_HELD(48, 24, 25, 26, 27, 28) FROM_HELD(64, 32, 33, 34, 35, 36)
  FROM_HELD(80, 40, 41, 42, 43, 44) FROM_HELD(96, 48, 49, 50, 51, 52)
  FROM_HELD(128, 64, 65, 66, 67, 68)
}
// clang-format on
