// A 1x1 convolution of `concat(upsample(coarse), fine)` equals the sum of a convolution of each
// part. The coarse part has far fewer pixels, and the upsampled tensor is never materialised:
// - Horizontally, the weights are repeated, so each coarse pixel outputs its channels several
//   times. In channels-last layout those copies are neighbouring pixels.
// - Vertically, the fine tensor is viewed as one strip for each coarse row, and that row is
//   broadcast over its strip.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/passes/expression_fuser.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"
#include "compiler/quant/scales.hpp"

namespace framejet {
namespace {

/// The factor, if `axis` is nearest-neighbour upsampling of `extent` elements by an integer.
std::optional<std::int64_t> repeats_of(const op::Resize::Axis& axis, std::int64_t extent) {
  const std::int64_t repeats = std::ssize(axis.sources) / extent;
  bool only_repeats = axis.taps == 1 && repeats * extent == std::ssize(axis.sources);
  for (std::int64_t i = 0; only_repeats && i < std::ssize(axis.sources); ++i) {
    only_repeats = axis.sources[i] == i / repeats;
  }
  return only_repeats ? std::optional(repeats) : std::nullopt;
}

/// The input of the nearest-neighbour upsampling that produces `value`, if there is one.
std::optional<ValueId> before_upsampling(Rewriter& rewriter, ValueId value) {
  const std::optional<Node> node = rewriter.private_producer<op::Resize>(value);
  const auto repeats_pixels = [&](const op::Resize::Axis& axis) {
    return axis.axis >= 2 && repeats_of(axis, rewriter.graph().shape(node->inputs[0])[axis.axis]);
  };
  return node && std::ranges::all_of(std::get<op::Resize>(node->op).axes, repeats_pixels)
             ? std::optional(node->inputs[0])
             : std::nullopt;
}

/// Builds `epilogue(input 0 + input 1)`.
Expression after_a_sum(const Expression& epilogue) {
  constexpr DataType kFloats[] = {DataType::kFloat32, DataType::kFloat32};
  ExpressionFuser fuser;
  const int sum = fuser.append(make_expression(Function::kAdd, kFloats, kFloats[0]),
                               std::vector{fuser.input(0, kFloats[0]), fuser.input(1, kFloats[1])});
  return fuser.finish(epilogue.empty() ? sum : fuser.append(epilogue, std::vector{sum}));
}

std::optional<ValueId> convolve_before_upsampling(Rewriter& rewriter, const Node& node) {
  const auto* conv = std::get_if<op::Conv>(&node.op);
  if (conv == nullptr || conv->window != op::Window{} || conv->groups != 1 ||
      node.inputs.size() != 3) {
    return std::nullopt;
  }
  const std::optional<Node> concat = rewriter.private_producer<op::Concat>(node.inputs[0]);
  if (!concat || std::get<op::Concat>(concat->op).axis != 1 || concat->inputs.size() != 2) {
    return std::nullopt;
  }
  Builder builder = rewriter.builder(node.name);
  const int side = before_upsampling(rewriter, concat->inputs[0]) ? 0 : 1;
  const std::optional<ValueId> coarse = before_upsampling(rewriter, concat->inputs[side]);
  const ValueId fine = concat->inputs[1 - side];
  const Shape result = builder.shape(node.outputs[0]);
  if (!coarse || result[1] % 8 != 0 ||
      std::min(builder.shape(*coarse)[1], builder.shape(fine)[1]) < 8) {
    return std::nullopt;
  }

  const auto weights_for = [&](int part) {
    const std::int64_t start = part == 0 ? 0 : builder.shape(concat->inputs[0])[1];
    return builder.slice(node.inputs[1], {1, start, builder.shape(concat->inputs[part])[1]});
  };
  const Shape small = builder.shape(*coarse);
  const std::int64_t across = result[3] / small[3];
  const ValueId repeated = builder.concat(std::vector(across, weights_for(side)), 0);
  const ValueId no_bias = builder.filled({DataType::kFloat32, {across * result[1]}}, 0);
  const ValueId rows = regrouped(builder, builder.add(op::Conv{}, {*coarse, repeated, no_bias}),
                                 {small[0] * small[2], result[1], 1, result[3]});

  const Shape strips{small[0] * small[2], builder.shape(fine)[1], result[2] / small[2], result[3]};
  const ValueId sum =
      builder.add(op::Conv{.epilogue = after_a_sum(conv->epilogue)},
                  {regrouped(builder, fine, strips), weights_for(1 - side), node.inputs[2], rows});
  return regrouped(builder, sum, result);
}

/// True if each pixel along `axis` is a weighted mean, so that a constant stays that constant.
bool averages_pixels(const op::Resize::Axis& axis) {
  bool averages = axis.axis >= 2;
  for (auto first = axis.weights.begin(); first != axis.weights.end(); first += axis.taps) {
    averages &= std::abs(std::accumulate(first, first + axis.taps, 0.0) - 1) < 1e-6;
  }
  return averages;
}

std::optional<ValueId> resize_result(Rewriter& rewriter, const Node& node,
                                     std::span<const float> scales) {
  Graph& graph = rewriter.graph();
  const auto* conv = std::get_if<op::Conv>(&node.op);
  if (conv == nullptr || conv->window != op::Window{} || !conv->epilogue.empty()) {
    return std::nullopt;
  }
  const std::optional<Node> resize = rewriter.private_producer<op::Resize>(node.inputs[0]);
  const auto size_of = [&](ValueId value) { return element_count(graph.shape(value)); };
  if (!resize || !std::ranges::all_of(std::get<op::Resize>(resize->op).axes, averages_pixels) ||
      size_of(resize->inputs[0]) >= size_of(node.inputs[0]) ||
      size_of(node.outputs[0]) > size_of(node.inputs[0]) ||
      (node.inputs[0] < std::ssize(scales) && scales[node.inputs[0]] > 0)) {
    return std::nullopt;
  }
  const ValueId small =
      graph.add(node.name, node.op, {resize->inputs[0], node.inputs[1], node.inputs[2]});
  return graph.add(resize->name, resize->op, {small});
}

}  // namespace

void convolve_before_resizing(Graph& graph) {
  const std::vector<float> scales = find_scales(graph);
  Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) {
    return resize_result(rewriter, node, scales);
  });
}

void fold_upsampling(Graph& graph) { Rewriter::apply(graph, convolve_before_upsampling); }

}  // namespace framejet
