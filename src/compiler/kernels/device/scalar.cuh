#pragma once

// Element types, and a `scalar_<name>` for each Function of compiler/ir/expression.hpp.

using Int8 = signed char;
using Uint8 = unsigned char;
using Int64 = long long;

/// Float16 storage, which is loaded as float.
struct Half {
  unsigned short bits;
};

/// Quantised int8 storage, which is loaded as float. The template argument is the scale's bits.
template <unsigned kScaleBits>
struct Scaled {
  Int8 count;

  static float scale() { return __uint_as_float(kScaleBits); }
};

template <typename T>
constexpr bool kIsScaled = false;
template <unsigned kScaleBits>
constexpr bool kIsScaled<Scaled<kScaleBits>> = true;

template <typename A, typename B>
constexpr bool kSame = false;
template <typename A>
constexpr bool kSame<A, A> = true;

template <bool kCondition, typename IfTrue, typename IfFalse>
struct Chosen {
  using Type = IfTrue;
};
template <typename IfTrue, typename IfFalse>
struct Chosen<false, IfTrue, IfFalse> {
  using Type = IfFalse;
};
template <bool kCondition, typename IfTrue, typename IfFalse>
using Choice = typename Chosen<kCondition, IfTrue, IfFalse>::Type;

// NVRTC 12.2, which JetPack 6.0 has, lacks __builtin_bit_cast.
constexpr float kInfinity = 1.0f / 0.0f;

template <typename To, typename From>
To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

constexpr int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }
constexpr int lesser(int a, int b) { return a < b ? a : b; }

/// Floats convert to integers by truncation, and saturate.
template <typename To, typename From>
To convert(From value) {
  if constexpr (kSame<To, From>) {
    return value;
  } else if constexpr (kSame<From, Half>) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
  } else if constexpr (kSame<To, Half>) {
    Half narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(value));
    return narrow;
  } else if constexpr (kIsScaled<From>) {
    return value.count * From::scale();
  } else if constexpr (kIsScaled<To>) {
    int count;
    asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(count) : "f"(value * (1 / To::scale())));
    return {static_cast<Int8>(count)};
  } else if constexpr (kSame<From, float> && kSame<To, Int8>) {
    return max(min(__float2int_rz(value), 127), -128);
  } else if constexpr (kSame<From, float> && kSame<To, Uint8>) {
    return max(min(__float2int_rz(value), 255), 0);
  } else {
    return static_cast<To>(value);
  }
}

// Adding this converts between float and int: a float from 2^23 to 2^24 has an integer in its low
// bits. Conversion instructions share tanh's unit, which has an eighth of the FP32 rate.
constexpr float kWholeFloat = 0x1.8p23f;

inline float byte_as_float(unsigned word, int i) {
  int shifted;
  asm("dp4a.s32.s32 %0, %1, %2, %3;"
      : "=r"(shifted)
      : "r"(word), "r"(1 << 8 * i), "r"(__float_as_int(kWholeFloat)));
  return __int_as_float(shifted) - kWholeFloat;
}

/// Rounds and saturates two floats to int8, and shifts them into the low half of `word`.
inline unsigned push_bytes(unsigned word, float low, float high) {
  asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %0;"
      : "+r"(word)
      : "r"(__float2int_rn(high)), "r"(__float2int_rn(low)));
  return word;
}

// clang-format off
template <typename T> T scalar_neg(T x) { return -x; }
template <typename T> T scalar_abs(T x) { return x < 0 ? -x : x; }
template <typename T> T scalar_sign(T x) { return x > 0 ? T(1) : (x < 0 ? T(-1) : x); }
template <typename T> T scalar_relu(T x) { return x > 0 ? x : T(0); }
template <typename T> T scalar_add(T a, T b) { return a + b; }
template <typename T> T scalar_sub(T a, T b) { return a - b; }
template <typename T> T scalar_mul(T a, T b) { return a * b; }
template <typename T> T scalar_div(T a, T b) { return b == 0 ? 0 : a / b; }
template <typename T> T scalar_fmod(T a, T b) { return b == 0 ? 0 : a % b; }
template <typename T> T scalar_min(T a, T b) { return b < a ? b : a; }
template <typename T> T scalar_max(T a, T b) { return a < b ? b : a; }
template <typename T> T scalar_leaky_relu(T x, T slope) { return x < 0 ? x * slope : x; }
template <typename T> bool scalar_equal(T a, T b) { return a == b; }
template <typename T> bool scalar_less(T a, T b) { return a < b; }
template <typename T> bool scalar_less_or_equal(T a, T b) { return a <= b; }
template <typename T> bool scalar_is_nan(T x) { return x != x; }
template <typename T> T scalar_bitwise_and(T a, T b) { return a & b; }
template <typename T> T scalar_bitwise_or(T a, T b) { return a | b; }
template <typename T> T scalar_bitwise_xor(T a, T b) { return a ^ b; }
template <typename T> T scalar_select(bool condition, T a, T b) { return condition ? a : b; }
// clang-format on

inline bool scalar_not(bool x) { return !x; }
inline bool scalar_and(bool a, bool b) { return a && b; }
inline bool scalar_or(bool a, bool b) { return a || b; }
inline bool scalar_xor(bool a, bool b) { return a != b; }

// Unlike fminf and fmaxf, these propagate NaN, as ONNX does.
#if __CUDA_ARCH__ >= 800
inline float scalar_min(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
inline float scalar_max(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#else
inline float scalar_min(float a, float b) { return b < a || b != b ? b : a; }
inline float scalar_max(float a, float b) { return a < b || b != b ? b : a; }
#endif

inline float scalar_relu(float x) { return scalar_max(x, 0.0f); }
inline float scalar_div(float a, float b) { return a / b; }
inline float scalar_fmod(float a, float b) { return fmodf(a, b); }
inline float scalar_pow(float a, float b) { return powf(a, b); }
inline float scalar_floor(float x) { return floorf(x); }
inline float scalar_ceil(float x) { return ceilf(x); }
inline float scalar_round(float x) { return rintf(x); }
inline float scalar_sqrt(float x) { return sqrtf(x); }
inline float scalar_exp(float x) { return expf(x); }
inline float scalar_log(float x) { return logf(x); }
inline float scalar_sin(float x) { return sinf(x); }
inline float scalar_cos(float x) { return cosf(x); }
inline float scalar_expm1(float x) { return expm1f(x); }
inline float scalar_log1p(float x) { return log1pf(x); }
inline float scalar_tan(float x) { return tanf(x); }
inline float scalar_asin(float x) { return asinf(x); }
inline float scalar_acos(float x) { return acosf(x); }
inline float scalar_atan(float x) { return atanf(x); }
inline float scalar_sinh(float x) { return sinhf(x); }
inline float scalar_cosh(float x) { return coshf(x); }
inline float scalar_asinh(float x) { return asinhf(x); }
inline float scalar_acosh(float x) { return acoshf(x); }
inline float scalar_atanh(float x) { return atanhf(x); }
inline float scalar_tanh(float x) { return tanhf(x); }
inline float scalar_erf(float x) { return erff(x); }

/// The fast division is within a few ulp, at a quarter of the cost of `/`.
inline float scalar_sigmoid(float x) { return __fdividef(1.0f, 1.0f + __expf(-x)); }
inline float scalar_silu(float x) { return x * scalar_sigmoid(x); }
inline float scalar_softplus(float x) { return fmaxf(x, 0.0f) + log1pf(expf(-fabsf(x))); }
inline float scalar_hard_swish(float x) { return x * __saturatef(x * (1.0f / 6) + 0.5f); }
inline float scalar_gelu(float x) { return 0.5f * x * (1.0f + erff(x * 0.70710678f)); }

inline float scalar_gelu_tanh(float x) {
  return 0.5f * x * (1.0f + tanhf(0.79788456f * (x + 0.044715f * x * x * x)));
}

inline float scalar_quantize(float x, float scale) {
  return fminf(fmaxf(rintf(x / scale), -128.0f), 127.0f) * scale;
}

/// Avoids division and conversion. A value almost halfway between two levels may round either way.
inline float coarse_quantize(float x, float scale) {
  const float within = fminf(fmaxf(x, -128 * scale), 127 * scale);
  return (fmaf(within, 1 / scale, kWholeFloat) - kWholeFloat) * scale;
}

inline float coarse_tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Takes one special-function instruction, not two: their rate limits layers with few channels.
/// The error is about that of storing x as float16.
inline float coarse_silu(float x) {
  const float half = 0.5f * x;
  return fmaf(half, coarse_tanh(half), half);
}

/// Takes a third of the instructions of erff. The fitted polynomial errs by at most 0.00003.
inline float coarse_gelu(float x) {
  const float half = 0.5f * x;
  const float square = fminf(x * x, 49.0f);
  const float slope = fmaf(fmaf(-0.000351517f, square, 0.0370056f), square, 0.797508f);
  return fmaf(half, coarse_tanh(x * slope), half);
}

template <typename T>
T scalar_shift_left(T x, T bits) {
  using Bits = unsigned long long;
  return Bits(bits) < 8 * sizeof(T) ? Bits(x) << bits : 0;
}

template <typename T>
T scalar_shift_right(T x, T bits) {
  return Int64(x) >> (static_cast<unsigned long long>(bits) < 8 * sizeof(T) ? bits : 63);
}

template <typename T>
T scalar_mod(T a, T b) {
  const T rest = scalar_fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
