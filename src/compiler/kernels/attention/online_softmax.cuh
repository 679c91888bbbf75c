#pragma once

// A warp's softmax of 16 queries, which sees `kTileKeys` keys at a time. It keeps each row's
// maximum so far, and rescales its sums whenever that rises. Element i of a fragment is in the
// lane's row i / 2: see Fp16Math.

#include "compiler/kernels/attention/store_rows.cuh"

/// `kPaddedKeys` is where the last tile of keys ends.
template <int kValueFragments, int kPaddedKeys, int kTileKeys>
class OnlineSoftmax : Config {
 public:
  using Scores = float[kTileKeys / 8][4];
  using Factors = Vector<float, 2>;

  float maxima[2] = {-kInfinity, -kInfinity};
  float totals[2] = {};  ///< The denominators; per lane until add_up_rows.
  float sums[kValueFragments][4] = {};

  /// Turns the products of the queries at `corner` and the keys from `first_key` into weights.
  /// Returns the factors for `rescale`, which must come before the weighted values are added.
  Factors exponentiate(Scores& scores, const Arguments& arguments, const Output::At& corner,
                       int first_key) {
    if constexpr (!kScalesLate) {
      scale_and_add_bias(scores, arguments, corner, first_key);
    }
    if (kPaddedKeys > kKeys && !kHasPackedBias && first_key + kTileKeys > kKeys) {
      hide_padding(scores, first_key);
    }
    Factors factors;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float top = maxima[row];
#pragma unroll
      for (int n = 0; n < kTileKeys / 8; ++n) {
        top = fmaxf(top, fmaxf(scores[n][2 * row], scores[n][2 * row + 1]));
      }
      top = across_row(top, [](float a, float b) { return fmaxf(a, b); });
      factors.at[row] = ratio(maxima[row], top);
      maxima[row] = top;
      totals[row] *= factors.at[row];
    }
#pragma unroll
    for (int i = 0; i < kTileKeys / 2; ++i) {
      float& score = scores[i / 4][i % 4];
      score = weight(score, maxima[i % 4 / 2]);
      totals[i % 4 / 2] += score;
    }
    return factors;
  }

  void rescale(Factors factors) { multiply(sums, factors); }

  /// What turns weights that are relative to the maximum `from` into ones relative to `to`.
  static float ratio(float from, float to) {
    return kScalesLate ? power_of_two(__fmul_rn(from, kRate) - __fmul_rn(base_for(to), kRate))
                       : weight(from, to);
  }

  /// Sixteen keys' weights, as the A operand of a float16 product.
  static uint4 as_operand(const Scores& weights, int k_step) {
    const float(&low)[4] = weights[2 * k_step];
    const float(&high)[4] = weights[2 * k_step + 1];
    return {pack_halves(low[0], low[1]), pack_halves(low[2], low[3]), pack_halves(high[0], high[1]),
            pack_halves(high[2], high[3])};
  }

  void add_up_rows() {
    totals[0] = row_sum(totals[0]);
    totals[1] = row_sum(totals[1]);
  }

  /// Divides some columns' sums by the totals, and stores them at `corner`.
  template <typename To, int kFragments>
  void store(const Arguments& arguments, float (&some)[kFragments][4], const Output::At& corner) {
    const auto share = [](float total) { return total == 0 ? 0.0f : __fdividef(1.0f, total); };
    multiply(some, {{share(totals[0]), share(totals[1])}});
    store_rows<To>(arguments, some, corner, kRows - corner.at[kRow],
                   kValueDepth - corner.at[kRow + 1]);
  }

  /// Takes the place of `store` where `kParts` sets of `kRowThreads` threads have split the keys.
  /// They merge their results in `scratch`, and each stores some columns. All call `meet` together.
  template <typename To, int kParts, int kRowThreads, typename Meet>
  void join_and_store(const Arguments& arguments, Output::At corner, float4* scratch, Meet meet) {
    constexpr int kShare = divide_up(kValueFragments, kParts);
    const int own = threadIdx.x / kRowThreads % kParts;
    const auto slot = [&](int part, int i) -> float4& {
      return scratch[(part * (kValueFragments + 1) + i) * kRowThreads + threadIdx.x % kRowThreads];
    };
    const auto read = [&](int part, int i) {
      return bit_cast<Vector<float, 4>>(float4(slot(part, i)));
    };
    meet();  // The scratch memory may still have been in use.
    slot(own, kValueFragments) = {maxima[0], maxima[1], totals[0], totals[1]};
#pragma unroll
    for (int n = 0; n < kValueFragments; ++n) {
      slot(own, n) = {sums[n][0], sums[n][1], sums[n][2], sums[n][3]};
    }
    meet();
    const int first = own * kShare;
    if (first >= kValueFragments) {
      return;
    }

    Vector<float, 4> rows[kParts];
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      rows[part] = read(part, kValueFragments);
      maxima[0] = fmaxf(maxima[0], rows[part].at[0]);
      maxima[1] = fmaxf(maxima[1], rows[part].at[1]);
    }
    float joined[kShare][4] = {};
    totals[0] = totals[1] = 0;
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      float shares[2];
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        shares[row] = ratio(rows[part].at[row], maxima[row]);
        totals[row] += shares[row] * rows[part].at[2 + row];
      }
#pragma unroll
      for (int n = 0; n < kShare; ++n) {
        const Vector<float, 4> some = read(part, min(first + n, kValueFragments - 1));
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          joined[n][i] += shares[i / 2] * some.at[i];
        }
      }
    }
    corner.at[kRow + 1] = 8 * first;
    store<To>(arguments, joined, corner);
  }

 private:
  static constexpr int kRow = sizeof(Output::At::at) / sizeof(int) - 2;
  /// Whether the scale joins the exponential's own multiplication, so that scores stay unscaled.
  static constexpr bool kScalesLate = !kHasBias && kScale > 0 && kSame<Math, Fp16Math>;
  static constexpr float kRate = 1.44269504f * (kScalesLate ? kScale : 1);

  /// __expf spends most of its time on results below 2^-126, which do not matter here.
  static float power_of_two(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }

  static float base_for(float top) { return top == -kInfinity ? 0.0f : top; }

  static float weight(float score, float top) {
    return power_of_two(kScalesLate ? fmaf(score, kRate, -__fmul_rn(base_for(top), kRate))
                                    : (score - base_for(top)) * kRate);
  }

  template <int kFragments>
  static void multiply(float (&fragments)[kFragments][4], Factors factors) {
#pragma unroll
    for (int i = 0; i < 4 * kFragments; ++i) {
      fragments[i / 4][i % 4] *= factors.at[i % 4 / 2];
    }
  }

  static int key_in_tile(int fragment, int i) { return 8 * fragment + threadIdx.x % 4 * 2 + i % 2; }

  static Vector<float, 4> load_bias(const Arguments& arguments, Output::At at, int first_key,
                                    int fragment) {
    Vector<float, 4> bias{};
    if constexpr (kHasPackedBias) {
      at.at[kRow] = min(at.at[kRow], kRows - 1) / 16;
      at.at[kRow + 1] = (first_key / 8 + fragment) * 128 + threadIdx.x % 32 * 4;
      bias = Bias::load<kRow + 1, 4>(arguments, at, 4);
    } else if constexpr (kHasBias) {
      const int first_row = at.at[kRow] + threadIdx.x % 32 / 4;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        at.at[kRow] = min(first_row + i / 2 * 8, kRows - 1);
        at.at[kRow + 1] = min(first_key + key_in_tile(fragment, i), kKeys - 1);
        bias.at[i] = Bias::load(arguments, at);
      }
    }
    return bias;
  }

  static void scale_and_add_bias(Scores& scores, const Arguments& arguments,
                                 const Output::At& corner, int first_key) {
#pragma unroll
    for (int n = 0; n < kTileKeys / 8; ++n) {
      const Vector<float, 4> bias = load_bias(arguments, corner, first_key, n);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        scores[n][i] = fmaf(scores[n][i], kScale, bias.at[i]);
      }
    }
  }

  static void hide_padding(Scores& scores, int first_key) {
    // If all the padding lies in one tile, the compiler knows which fragments it can touch.
    const int keys = kPaddedKeys - kKeys < kTileKeys ? kKeys % kTileKeys : kKeys - first_key;
#pragma unroll
    for (int i = 0; i < kTileKeys / 2; ++i) {
      float& score = scores[i / 4][i % 4];
      score = key_in_tile(i / 4, i) < keys ? score : -kInfinity;
    }
  }
};
