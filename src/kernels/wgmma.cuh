#pragma once

// Hopper's products: a warpgroup of four warps multiplies 64 rows by up to 256 columns, over 32
// bytes of depth. Both operands come straight from shared memory, and the warps run on meanwhile.

#include "kernels/ptx.cuh"

/// Rows of `kRowBytes` (32, 64 or 128) in shared memory, swizzled as the copy engine writes them.
/// The swizzle depends only on the address, so a matrix may start at any row and step of depth.
template <int kRowBytes>
struct SwizzledRows {
  unsigned start;  ///< In units of 16 bytes.

  /// In a cluster, the upper bits of an address name the block.
  static SwizzledRows at(SharedAddress address) { return {address % (1 << 18) / 16}; }
  SwizzledRows from(int row, int step) const { return {start + row * (kRowBytes / 16) + 2 * step}; }

  unsigned long long descriptor() const {
    constexpr unsigned kSwizzle = kRowBytes == 128 ? 1 : (kRowBytes == 64 ? 2 : 3);
    constexpr unsigned long long kUpperWord = kSwizzle << 30 | 8 * kRowBytes / 16;
    return kUpperWord << 32 | start;
  }
};

/// Comes before the first product, and whenever other instructions have touched the sums.
inline void open_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
/// Closes a group of products.
inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits until all of the warp's groups are done but the last `kPending`.
template <int kPending>
void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// Keeps the compiler from moving any use of `sums` past this point.
template <int kFragments>
void pin(float (&sums)[kFragments][4]) {
#pragma unroll
  for (int i = 0; i < 4 * kFragments; ++i) {
    asm volatile("" : "+f"(sums[i / 4][i % 4])::"memory");
  }
}

// The instruction names each register, so each width needs its own text. The operands 0 and 1 are
// the descriptors.
// clang-format off
#define NAMES_16 "%2, %3, %4, %5, %6, %7, %8, %9"
#define NAMES_32 NAMES_16 ", %10, %11, %12, %13, %14, %15, %16, %17"
#define NAMES_48 NAMES_32 ", %18, %19, %20, %21, %22, %23, %24, %25"
#define NAMES_64 NAMES_48 ", %26, %27, %28, %29, %30, %31, %32, %33"
#define NAMES_80 NAMES_64 ", %34, %35, %36, %37, %38, %39, %40, %41"
#define NAMES_96 NAMES_80 ", %42, %43, %44, %45, %46, %47, %48, %49"
#define NAMES_112 NAMES_96 ", %50, %51, %52, %53, %54, %55, %56, %57"
#define NAMES_128 NAMES_112 ", %58, %59, %60, %61, %62, %63, %64, %65"
#define NAMES_144 NAMES_128 ", %66, %67, %68, %69, %70, %71, %72, %73"
#define NAMES_160 NAMES_144 ", %74, %75, %76, %77, %78, %79, %80, %81"
#define NAMES_176 NAMES_160 ", %82, %83, %84, %85, %86, %87, %88, %89"
#define NAMES_192 NAMES_176 ", %90, %91, %92, %93, %94, %95, %96, %97"
#define NAMES_208 NAMES_192 ", %98, %99, %100, %101, %102, %103, %104, %105"
#define NAMES_224 NAMES_208 ", %106, %107, %108, %109, %110, %111, %112, %113"
#define NAMES_240 NAMES_224 ", %114, %115, %116, %117, %118, %119, %120, %121"
#define NAMES_256 NAMES_240 ", %122, %123, %124, %125, %126, %127, %128, %129"

#define FRAGMENT(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
#define SUMS_16 FRAGMENT(0), FRAGMENT(1)
#define SUMS_32 SUMS_16, FRAGMENT(2), FRAGMENT(3)
#define SUMS_48 SUMS_32, FRAGMENT(4), FRAGMENT(5)
#define SUMS_64 SUMS_48, FRAGMENT(6), FRAGMENT(7)
#define SUMS_80 SUMS_64, FRAGMENT(8), FRAGMENT(9)
#define SUMS_96 SUMS_80, FRAGMENT(10), FRAGMENT(11)
#define SUMS_112 SUMS_96, FRAGMENT(12), FRAGMENT(13)
#define SUMS_128 SUMS_112, FRAGMENT(14), FRAGMENT(15)
#define SUMS_144 SUMS_128, FRAGMENT(16), FRAGMENT(17)
#define SUMS_160 SUMS_144, FRAGMENT(18), FRAGMENT(19)
#define SUMS_176 SUMS_160, FRAGMENT(20), FRAGMENT(21)
#define SUMS_192 SUMS_176, FRAGMENT(22), FRAGMENT(23)
#define SUMS_208 SUMS_192, FRAGMENT(24), FRAGMENT(25)
#define SUMS_224 SUMS_208, FRAGMENT(26), FRAGMENT(27)
#define SUMS_240 SUMS_224, FRAGMENT(28), FRAGMENT(29)
#define SUMS_256 SUMS_240, FRAGMENT(30), FRAGMENT(31)

#define PRODUCT(n, types, options)                                                   \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n types " {" NAMES_##n "}, "     \
               "%0, %1, 1, " options ";" : "+l"(a), "+l"(b), SUMS_##n)
#define WIDTH(n)                                                                     \
  if constexpr (8 * kFragments == n && kSame<Math, Fp16Math>) {                      \
    PRODUCT(n, "k16.f32.f16.f16", "1, 1, 0, 0");                                     \
  } else if constexpr (8 * kFragments == n) {                                        \
    PRODUCT(n, "k8.f32.tf32.tf32", "1, 1");                                          \
  }

/// Starts `sums += left * right^T`. Each warp holds 16 of the rows, in the fragments of Fp16Math.
template <typename Math, int kFragments, typename Rows>
void start_product(float (&sums)[kFragments][4], Rows left, Rows right) {
  static_assert(kFragments % 2 == 0 && kFragments <= 32);
  static_assert(kSame<Math, Fp16Math> || kSame<Math, Tf32Math>);
  unsigned long long a = left.descriptor();
  unsigned long long b = right.descriptor();
  WIDTH(16) WIDTH(32) WIDTH(48) WIDTH(64) WIDTH(80) WIDTH(96) WIDTH(112) WIDTH(128)
  WIDTH(144) WIDTH(160) WIDTH(176) WIDTH(192) WIDTH(208) WIDTH(224) WIDTH(240) WIDTH(256)
}
// clang-format on
