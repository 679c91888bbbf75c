// Attention and rotary embeddings, lowered to MatMul and Softmax. fuse_attention fuses them again.

#include <algorithm>
#include <cmath>

#include "compiler/onnx/call.hpp"

namespace framejet::onnx {
namespace {

using enum Function;

/// Reshapes to [batch, heads, tokens, depth]. The attribute `name` gives a 3-D input's head count.
ValueId split_heads(Call& call, ValueId x, std::string_view name) {
  const Shape s = call.shape(x);
  const std::int64_t heads = call.integer(name, 0);
  if (s.size() == 4) {
    return x;
  }
  if (s.size() != 3 || heads < 1 || s[2] % heads != 0) {
    throw ModelError("{} does not divide into {} heads", to_string(s), heads);
  }
  return call.move_axis(call.reshape(x, {s[0], s[1], heads, s[2] / heads}), 2, 1);
}

/// Undoes split_heads, unless the node's first input was 4-D already.
ValueId join_heads(Call& call, ValueId x) {
  const Shape s = call.shape(x);
  return call.rank(call.input(0)) == 4
             ? x
             : call.reshape(call.move_axis(x, 1, 2), {s[0], s[2], s[1] * s[3]});
}

/// Grouped-query attention: repeats each key or value head for the query heads that share it.
ValueId repeat_heads(Call& call, ValueId x, std::int64_t heads) {
  const Shape s = call.shape(x);
  if (s[1] == heads || s[1] <= 1) {
    return x;
  }
  const ValueId repeated =
      call.expand(call.unsqueeze(x, 2), {s[0], s[1], heads / s[1], s[2], s[3]});
  return call.reshape(repeated, {s[0], heads, s[2], s[3]});
}

ValueId as_bias(Call& call, ValueId mask) {
  return call.element(mask) == DataType::kBool ? call.apply(kSelect, {mask, 0.0, -HUGE_VAL})
                                               : call.cast(mask, DataType::kFloat32);
}

/// The additive bias from the mask, the padding lengths, the causal flag and the sliding window.
std::optional<ValueId> attention_bias(Call& call, std::int64_t queries, std::int64_t keys,
                                      std::int64_t past) {
  std::optional<ValueId> sum;
  const auto include = [&](ValueId mask) {
    const ValueId bias = call.with_rank(as_bias(call, mask), 4);
    sum = sum ? call.apply(kAdd, {*sum, bias}) : bias;
  };
  if (call.has_input(3)) {
    const ValueId bias = call.with_rank(as_bias(call, call.input(3)), 4);
    include(call.pad(bias, 3, 0, keys - call.shape(bias)[3], -HUGE_VAL));
  }
  Operand first_query = static_cast<double>(past);
  if (call.has_input(6)) {
    const ValueId lengths = call.along_axis(call.input(6), 0, 4);
    include(call.apply(kLess, {call.arange(keys), lengths}));
    first_query = call.apply(kSub, {lengths, static_cast<double>(queries)});
  }
  const auto left = static_cast<double>(call.integer("left_window_size", -1));
  const auto given_right = static_cast<double>(call.integer("right_window_size", -1));
  const double right = call.flag("is_causal") ? 0 : given_right;
  if (left >= 0 || right >= 0) {
    const ValueId places = call.apply(kAdd, {call.unsqueeze(call.arange(queries), 1), first_query});
    const ValueId ahead = call.apply(kSub, {call.arange(keys), places});
    if (left >= 0) {
      include(call.apply(kLessOrEqual, {-left, ahead}));
    }
    if (right >= 0) {
      include(call.apply(kLessOrEqual, {ahead, right}));
    }
  }
  return sum;
}

/// Zeroes the rows of fully masked queries, for which the softmax gives NaN.
ValueId zero_masked_rows(Call& call, ValueId x, std::optional<ValueId> bias) {
  if (!bias) {
    return x;
  }
  const ValueId is_seen = call.cast(call.apply(kLess, {-HUGE_VAL, *bias}), DataType::kFloat32);
  const ValueId sees_any = call.add(op::Reduce{op::Reduce::Kind::kMax, {3}}, {is_seen});
  const ValueId is_masked = call.apply(kEqual, {sees_any, 0.0});
  if (call.is_constant(is_masked) &&
      std::ranges::count(call.graph().constant(is_masked)->values<bool>(), true) == 0) {
    return x;
  }
  return call.apply(kSelect, {is_masked, 0.0, x});
}

Outputs attend(Call& call) {
  const ValueId queries = split_heads(call, call.input(0), "q_num_heads");
  const auto with_past = [&](int index, int past) {
    const ValueId x = split_heads(call, call.input(index), "kv_num_heads");
    return call.has_input(past) ? call.concat({call.input(past), x}, 2) : x;
  };
  const ValueId keys = with_past(1, 4);
  const ValueId values = with_past(2, 5);
  const Shape s = call.shape(queries);
  const std::optional<ValueId> bias = attention_bias(
      call, s[2], call.shape(keys)[2], call.has_input(4) ? call.shape(call.input(4))[2] : 0);

  const ValueId products =
      call.matmul(queries, call.move_axis(repeat_heads(call, keys, s[1]), 3, 2));
  const ValueId scaled =
      call.apply(kMul, {products, call.real("scale", 1 / std::sqrt(static_cast<float>(s[3])))});
  const double cap = call.real("softcap", 0);
  const ValueId capped =
      cap > 0 ? call.apply(kMul, {call.apply(kTanh, {call.apply(kDiv, {scaled, cap})}), cap})
              : scaled;
  const ValueId biased = bias ? call.apply(kAdd, {capped, *bias}) : capped;
  const ValueId weights = call.add(op::Softmax{3}, {biased});
  const ValueId mixed = call.matmul(weights, repeat_heads(call, values, s[1]));

  const ValueId stages[] = {scaled, capped, biased, zero_masked_rows(call, weights, bias)};
  const std::int64_t stage = call.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) {
    throw ModelError("its 'qk_matmul_output_mode' is {}, not 0 to 3", stage);
  }
  return {join_heads(call, zero_masked_rows(call, mixed, bias)), keys, values, stages[stage]};
}

Outputs rotary_embedding(Call& call) {
  const ValueId x = split_heads(call, call.input(0), "num_heads");
  Shape shape = call.shape(x);
  const std::int64_t depth = shape[3];
  const std::int64_t given = call.integer("rotary_embedding_dim", 0);
  const std::int64_t half = (given != 0 ? given : depth) / 2;
  const auto by_token = [&](int index) {
    const ValueId cache = call.input(index);
    return call.unsqueeze(call.has_input(3) ? call.take(cache, 0, call.input(3)) : cache, 1);
  };
  const ValueId cosine = by_token(1);
  const ValueId sine = by_token(2);

  const bool is_interleaved = call.flag("interleaved");
  const std::int64_t step = is_interleaved ? 2 : 1;
  const ValueId a = call.slice(x, {3, 0, half, step});
  const ValueId b = call.slice(x, {3, is_interleaved ? 1 : half, half, step});
  const Outputs rotated{
      call.apply(kSub, {call.apply(kMul, {a, cosine}), call.apply(kMul, {b, sine})}),
      call.apply(kAdd, {call.apply(kMul, {a, sine}), call.apply(kMul, {b, cosine})})};
  shape[3] = 2 * half;
  const ValueId front =
      is_interleaved ? call.reshape(call.stack(rotated, 4), shape) : call.concat(rotated, 3);
  const ValueId rest = call.slice(x, {3, 2 * half, depth - 2 * half});
  return {join_heads(call, depth == 2 * half ? front : call.concat({front, rest}, 3))};
}

constexpr Operator kAttentionOperators[] = {
    {"Attention", attend},
    {"RotaryEmbedding", rotary_embedding},
};

}  // namespace

std::span<const Operator> attention_operators() { return kAttentionOperators; }

}  // namespace framejet::onnx
