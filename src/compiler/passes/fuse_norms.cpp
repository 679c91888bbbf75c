#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"

namespace framejet {
namespace {

using enum Function;

/// A value matched as the mean of `of` along `axes`.
struct Mean {
  ValueId of = 0;
  std::vector<int> axes;

  bool operator==(const Mean&) const = default;
};

std::optional<Mean> as_mean(Rewriter& rewriter, ValueId value) {
  const std::optional<Node> node = rewriter.producer<op::Reduce>(value);
  if (!node || std::get<op::Reduce>(node->op).kind != op::Reduce::Kind::kMean) {
    return std::nullopt;
  }
  return Mean{node->inputs[0], std::get<op::Reduce>(node->op).axes};
}

/// Matches `x - mean(x)`.
std::optional<Mean> as_centred(Rewriter& rewriter, ValueId value) {
  const auto difference = rewriter.operands_of(value, kSub);
  const std::optional<Mean> mean = difference ? as_mean(rewriter, (*difference)[1]) : std::nullopt;
  return mean && mean->of == (*difference)[0] ? mean : std::nullopt;
}

std::optional<ValueId> as_square(Rewriter& rewriter, ValueId value) {
  if (const auto product = rewriter.operands_of(value, kMul);
      product && (*product)[0] == (*product)[1]) {
    return (*product)[0];
  }
  const std::optional<WithNumber> power = rewriter.with_number(value, kPow);
  return power && power->number == 2 ? std::optional(power->value) : std::nullopt;
}

/// Matches `1 / sqrt(x)`, and returns x.
std::optional<ValueId> as_inverse_root(Rewriter& rewriter, ValueId value) {
  if (const auto quotient = rewriter.operands_of(value, kDiv);
      quotient && as_number(rewriter.graph(), (*quotient)[0]) == 1) {
    const auto root = rewriter.operands_of((*quotient)[1], kSqrt);
    return root ? std::optional((*root)[0]) : std::nullopt;
  }
  const std::optional<WithNumber> power = rewriter.with_number(value, kPow);
  return power && power->number == -0.5 ? std::optional(power->value) : std::nullopt;
}

/// Replaces `centred / sqrt(radicand)` with a Normalize, if `radicand` is variance + epsilon.
std::optional<ValueId> normalize(Rewriter& rewriter, const Node& node, ValueId centred,
                                 std::optional<ValueId> radicand) {
  const std::optional<Mean> mean = as_centred(rewriter, centred);
  const auto sum = mean && radicand ? rewriter.with_number(*radicand, kAdd) : std::nullopt;
  const std::optional<Mean> variance = sum ? as_mean(rewriter, sum->value) : std::nullopt;
  const std::optional<ValueId> squared =
      variance ? as_square(rewriter, variance->of) : std::nullopt;
  if (!squared || as_centred(rewriter, *squared) != mean || variance->axes != mean->axes ||
      !(sum->number >= 0)) {
    return std::nullopt;
  }
  Builder builder = rewriter.builder(node.name);
  const Shape shape = builder.shape(mean->of);
  const int first = mean->axes.front();
  const int last = mean->axes.back();
  if (last - first + 1 != std::ssize(mean->axes) || shape != builder.shape(node.outputs[0])) {
    return std::nullopt;
  }
  const op::Normalize op{first, static_cast<float>(sum->number)};
  return builder.reshape(builder.add(op, {builder.merge_axes(mean->of, first, last + 1)}), shape);
}

std::optional<ValueId> to_normalize(Rewriter& rewriter, const Node& node) {
  const std::optional<Function> function = sole_function(node);
  if (function == kDiv) {
    const auto root = rewriter.operands_of(node.inputs[1], kSqrt);
    return root ? normalize(rewriter, node, node.inputs[0], (*root)[0]) : std::nullopt;
  }
  std::optional<ValueId> normal;
  for (int side = 0; side < 2 && function == kMul && !normal; ++side) {
    normal = normalize(rewriter, node, node.inputs[side],
                       as_inverse_root(rewriter, node.inputs[1 - side]));
  }
  return normal;
}

}  // namespace

void fuse_norms(Graph& graph) { Rewriter::apply(graph, to_normalize); }

}  // namespace framejet
