#include <algorithm>
#include <cmath>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"

namespace framejet {
namespace {

using enum Function;

/// Larger heads would not fit a warp's registers or, in float32, Turing's shared memory.
constexpr std::int64_t kMaxHeadDepth = 192;
/// How many nodes (scale, bias, mask, reshapes) may lie between the QK product and the softmax.
constexpr int kMaxScoreNodes = 8;
/// A masked_fill with a value this low has the same effect as adding that value as a bias.
constexpr double kMaskingFill = -1e9;

/// Attention scores, matched as `scale * queries * transposed_keys + bias`, of shape `shape`.
struct Scores {
  ValueId queries = 0;
  ValueId transposed_keys = 0;
  Shape shape;
  double scale = 1;
  std::optional<ValueId> bias;
};

bool same_matrices(const Shape& a, const Shape& b) {
  return a.size() >= 2 && b.size() >= 2 && std::equal(a.end() - 2, a.end(), b.end() - 2);
}

class AttentionFuser {
 public:
  AttentionFuser(Rewriter& rewriter, const std::string& name)
      : rewriter_(rewriter), builder_(rewriter.builder(name)) {}

  /// Replaces `weights * values` with an Attention, if `weights` is a softmax of scores.
  std::optional<ValueId> fuse(ValueId weights, ValueId values, const Shape& result) {
    const Shape weights_shape = builder_.shape(weights);
    const std::optional<ValueId> logits = softmax_input(weights);
    const std::optional<Scores> scores = logits ? trace(*logits, kMaxScoreNodes) : std::nullopt;
    if (!scores || !std::equal(result.begin(), result.end() - 1, weights_shape.begin()) ||
        std::max(builder_.shape(scores->queries).back(), result.back()) > kMaxHeadDepth) {
      return std::nullopt;
    }
    const op::Transpose swap = op::swap_last_axes(static_cast<int>(scores->shape.size()));
    std::vector inputs{scores->queries,
                       without_shared_bias(builder_.add(swap, {scores->transposed_keys})),
                       regroup(values, weights_shape, scores->shape)};
    if (scores->bias) {
      inputs.push_back(*scores->bias);
    }
    const op::Attention op{static_cast<float>(scores->scale)};
    return builder_.reshape(builder_.add(op, inputs), result);
  }

 private:
  /// Looks through a Reshape that changes only the batch axes, and returns its input.
  std::optional<ValueId> before_regrouping(ValueId value) {
    const std::optional<Node> node = rewriter_.producer<op::Reshape>(value);
    return node && same_matrices(builder_.shape(node->inputs[0]), builder_.shape(value))
               ? std::optional(node->inputs[0])
               : std::nullopt;
  }

  /// Broadcasts `matrices` to the batch axes of `from`, then reshapes to the batch axes of `to`.
  ValueId regroup(ValueId matrices, const Shape& from, const Shape& to) {
    matrices = builder_.with_rank(matrices, static_cast<int>(from.size()));
    const Shape own = builder_.shape(matrices);
    const auto with_own_matrices = [&](Shape shape) {
      std::copy(own.end() - 2, own.end(), shape.end() - 2);
      return shape;
    };
    return from == to ? matrices
                      : builder_.reshape(builder_.expand(matrices, with_own_matrices(from)),
                                         with_own_matrices(to));
  }

  /// Drops the key projection's bias, which shifts each row of scores by a constant that the
  /// softmax ignores. Training can let that bias grow until it swamps float16's precision.
  ValueId without_shared_bias(ValueId keys) {
    if (builder_.graph().constant(keys) != nullptr) {
      return keys;
    }
    std::vector<Node> views{*rewriter_.producer<op::Transpose>(keys)};
    while (const auto view =
               rewriter_.private_producer<op::Reshape, op::Transpose>(views.back().inputs[0])) {
      views.push_back(*view);
    }
    const auto viewed = [&](ValueId value) {
      for (auto view = views.rbegin(); view != views.rend(); ++view) {
        value = builder_.add(view->op, {value});
      }
      return value;
    };
    const ValueId sum = views.back().inputs[0];
    const auto terms = rewriter_.private_producer<op::Elementwise>(sum)
                           ? rewriter_.operands_of(sum, kAdd)
                           : std::nullopt;
    const int side = terms && builder_.graph().constant((*terms)[0]) != nullptr ? 1 : 0;
    if (!terms || builder_.graph().constant((*terms)[1 - side]) == nullptr ||
        builder_.shape((*terms)[side]) != builder_.shape(sum)) {
      return keys;
    }
    const ValueId bias = viewed(builder_.expand((*terms)[1 - side], builder_.shape(sum)));
    const ValueId first_key = builder_.slice(bias, {builder_.rank(bias) - 2, 0, 1});
    const ValueId alike = builder_.apply(kEqual, {bias, first_key});
    const bool is_shared =
        std::ranges::count(builder_.graph().constant(alike)->values<bool>(), false) == 0;
    return is_shared ? viewed((*terms)[side]) : keys;
  }

  std::optional<ValueId> softmax_input(ValueId weights) {
    weights = before_regrouping(weights).value_or(weights);
    // PyTorch replaces the NaNs of a fully masked row with 0, which op::Attention does too.
    if (const auto choice = rewriter_.operands_of(weights, kSelect);
        choice && as_number(builder_.graph(), (*choice)[1]) == 0 &&
        rewriter_.operands_of((*choice)[0], kIsNan) == std::vector{(*choice)[2]}) {
      weights = (*choice)[2];
    }
    const std::optional<Node> node = rewriter_.producer<op::Softmax>(weights);
    return node && std::get<op::Softmax>(node->op).axis == builder_.rank(weights) - 1
               ? std::optional(node->inputs[0])
               : std::nullopt;
  }

  /// Matches a multiplication or division by a positive constant.
  std::optional<WithNumber> as_scaled(ValueId value) {
    std::optional<WithNumber> scaled = rewriter_.with_number(value, kMul);
    if (const std::optional<WithNumber> divided = rewriter_.with_number(value, kDiv)) {
      scaled = {divided->value, 1 / divided->number};
    }
    return scaled && scaled->number > 0 && std::isfinite(scaled->number) ? scaled : std::nullopt;
  }

  Scores from_product(const Node& product) {
    Scores scores{product.inputs[0], product.inputs[1], builder_.shape(product.outputs[0])};
    for (ValueId* operand : {&scores.queries, &scores.transposed_keys}) {
      if (const std::optional<WithNumber> scaled = as_scaled(*operand)) {
        *operand = scaled->value;
        scores.scale *= scaled->number;
      }
    }
    return scores;
  }

  /// Matches `value` as attention scores and, on a match only, adds `make_bias()` to their bias.
  template <typename MakeBias>
  std::optional<Scores> trace_biased(ValueId value, const Shape& shape, int depth,
                                     MakeBias make_bias) {
    std::optional<Scores> scores =
        builder_.shape(value) == shape ? trace(value, depth) : std::nullopt;
    if (scores) {
      const ValueId bias = regroup(make_bias(), shape, scores->shape);
      scores->bias = scores->bias ? builder_.apply(kAdd, {*scores->bias, bias}) : bias;
    }
    return scores;
  }

  std::optional<Scores> trace(ValueId value, int depth) {
    if (const std::optional<Node> product = rewriter_.producer<op::MatMul>(value)) {
      return from_product(*product);
    }
    if (depth-- == 0) {
      return std::nullopt;
    }
    if (const std::optional<ValueId> before = before_regrouping(value)) {
      return trace(*before, depth);
    }
    if (const std::optional<WithNumber> scaled = as_scaled(value)) {
      std::optional<Scores> scores = trace(scaled->value, depth);
      if (scores) {
        scores->scale *= scaled->number;
        if (scores->bias) {
          scores->bias = builder_.apply(kMul, {*scores->bias, scaled->number});
        }
      }
      return scores;
    }

    const Shape shape = builder_.shape(value);
    const auto sum = rewriter_.operands_of(value, kAdd);
    const auto choice = rewriter_.operands_of(value, kSelect);
    std::optional<Scores> scores;
    for (int side = 0; side < 2 && !scores; ++side) {
      if (sum) {
        scores = trace_biased((*sum)[side], shape, depth, [&] { return (*sum)[1 - side]; });
      } else if (choice &&
                 as_number(builder_.graph(), (*choice)[2 - side]).value_or(0) <= kMaskingFill) {
        scores = trace_biased((*choice)[1 + side], shape, depth, [&] {
          std::vector<Operand> operands(choice->begin(), choice->end());
          operands[1 + side] = 0.0;
          return builder_.apply(kSelect, operands);
        });
      }
    }
    return scores;
  }

  Rewriter& rewriter_;
  Builder builder_;
};

std::optional<ValueId> to_attention(Rewriter& rewriter, const Node& node) {
  if (!holds_any<op::MatMul>(node.op)) {
    return std::nullopt;
  }
  Builder builder = rewriter.builder(node.name);
  AttentionFuser fuser(rewriter, node.name);
  Shape result = builder.shape(node.outputs[0]);
  if (const std::optional<ValueId> fused = fuser.fuse(node.inputs[0], node.inputs[1], result)) {
    return fused;
  }

  // Convolutional networks keep their channels first, and compute `values^T * weights^T`.
  const op::Transpose swap = op::swap_last_axes(static_cast<int>(result.size()));
  const std::optional<Node> transposed = rewriter.producer<op::Transpose>(node.inputs[1]);
  if (!transposed || std::get<op::Transpose>(transposed->op).order != swap.order ||
      !rewriter.producer<op::Softmax>(transposed->inputs[0])) {
    return std::nullopt;
  }
  std::swap(result.end()[-1], result.end()[-2]);
  const std::optional<ValueId> fused =
      fuser.fuse(transposed->inputs[0], builder.add(swap, {node.inputs[0]}), result);
  return fused ? std::optional(builder.add(swap, {*fused})) : std::nullopt;
}

}  // namespace

void fuse_attention(Graph& graph) { Rewriter::apply(graph, to_attention); }

}  // namespace framejet
