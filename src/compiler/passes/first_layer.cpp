#include <algorithm>

#include "base/tensor/layout.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"
#include "compiler/quant/scales.hpp"

namespace framejet {
namespace {

/// A weight's index: output channel, input channel, row, column.
using Tap = std::array<std::int64_t, 4>;

/// Builds new weights of `shape` by adding each old weight at the index `place(old index)`.
template <typename Place>
Tensor move_taps(const Tensor& weights, const Shape& shape, Place place) {
  Tensor moved({DataType::kFloat32, shape});
  const Strides from = row_major_strides(weights.shape());
  const Strides to = row_major_strides(shape);
  std::int64_t i = 0;
  for (const float weight : weights.values<float>()) {
    const Tap tap =
        place(Tap{i / from[0], i % from[0] / from[1], i % from[1] / from[2], i % from[2]});
    moved.values<float>()[tap[0] * to[0] + tap[1] * to[1] + tap[2] * to[2] + tap[3]] += weight;
    ++i;
  }
  return moved;
}

/// Every second row and column of `picture`, from `start`.
struct Quarter {
  ValueId picture = 0;
  std::array<std::int64_t, 2> start{-1, -1};
};

std::optional<Quarter> as_quarter(Rewriter& rewriter, ValueId value) {
  Quarter quarter{value};
  for (int i = 0; i < 2; ++i) {
    const std::optional<Node> node = rewriter.producer<op::Slice>(quarter.picture);
    if (!node) {
      return std::nullopt;
    }
    const auto& slice = std::get<op::Slice>(node->op);
    quarter.picture = node->inputs[0];
    if (slice.axis < 2 || slice.step != 2 || quarter.start[slice.axis - 2] >= 0 ||
        rewriter.graph().shape(quarter.picture)[slice.axis] != 2 * slice.count) {
      return std::nullopt;
    }
    quarter.start[slice.axis - 2] = slice.start;
  }
  return quarter;
}

std::optional<ValueId> convolve_whole_picture(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  const auto* conv = std::get_if<op::Conv>(&node.op);
  const std::optional<Node> concat = rewriter.private_producer<op::Concat>(node.inputs[0]);
  if (conv == nullptr || conv->groups != 1 || conv->window.dilation != op::Window{}.dilation ||
      !concat || std::get<op::Concat>(concat->op).axis != 1 || concat->inputs.size() != 4) {
    return std::nullopt;
  }
  std::vector<Quarter> quarters;
  for (const ValueId part : concat->inputs) {
    const std::optional<Quarter> quarter = as_quarter(rewriter, part);
    if (!quarter || (!quarters.empty() && quarter->picture != quarters[0].picture)) {
      return std::nullopt;
    }
    quarters.push_back(*quarter);
  }

  op::Conv whole = *conv;
  op::Window& window = whole.window;
  for (auto* pair : {&window.size, &window.stride, &window.pad_before, &window.pad_after}) {
    *pair = {2 * (*pair)[0], 2 * (*pair)[1]};
  }
  const std::int64_t channels = graph.shape(quarters[0].picture)[1];
  const Shape shape{graph.shape(node.inputs[1])[0], channels, window.size[0], window.size[1]};
  std::vector<ValueId> inputs = node.inputs;
  inputs[0] = quarters[0].picture;
  inputs[1] = graph.add_constant(move_taps(*graph.constant(inputs[1]), shape, [&](Tap tap) {
    const Quarter& quarter = quarters[tap[1] / channels];
    return Tap{tap[0], tap[1] % channels, 2 * tap[2] + quarter.start[0],
               2 * tap[3] + quarter.start[1]};
  }));
  return graph.add(node.name, whole, inputs);
}

std::optional<ValueId> convolve_pixel_pairs(Rewriter& rewriter, const Node& node) {
  constexpr std::int64_t kChannels = 4;
  Graph& graph = rewriter.graph();
  const auto* conv = std::get_if<op::Conv>(&node.op);
  const Shape image = graph.shape(node.inputs[0]);
  if (conv == nullptr || conv->groups != 1 || image[1] > kChannels || image[3] % 2 != 0 ||
      conv->window.stride[1] % 2 != 0 || conv->window.dilation[1] != 1) {
    return std::nullopt;
  }

  const auto has_patches_along = [&](int side) {
    const op::Window& given = conv->window;
    return given.size[side] == given.stride[side] && given.dilation[side] == 1 &&
           given.pad_before[side] + given.pad_after[side] == 0 &&
           image[2 + side] % given.size[side] == 0;
  };
  const int merged = has_patches_along(1) ? conv->window.stride[1] : 2;
  // If the window starts on the second pixel of a pair, prepend a column of zero weights.
  const int shift = conv->window.pad_before[1] % 2;
  const Shape result = graph.shape(node.outputs[0]);
  op::Conv paired = *conv;
  op::Window& window = paired.window;
  window.size[1] = static_cast<int>(divide_up(window.size[1] + shift, merged));
  window.stride[1] /= merged;
  window.pad_before[1] = (window.pad_before[1] + shift) / merged;
  const std::int64_t reach = (result[3] - 1) * window.stride[1] + window.size[1];
  window.pad_after[1] =
      static_cast<int>(std::max<std::int64_t>(reach - window.pad_before[1] - image[3] / merged, 0));
  // The TMA takes only short strides, so each row of tall patches becomes an image of its own.
  const bool has_strips = has_patches_along(0) && window.stride[0] > 8 && node.inputs.size() == 3;
  const std::int64_t strips = has_strips ? result[2] : 1;
  window.stride[0] = has_strips ? 1 : window.stride[0];

  std::vector<ValueId> inputs = node.inputs;
  const auto then = [&](Op op) { inputs[0] = graph.add(node.name, std::move(op), {inputs[0]}); };
  // Quantise after the Pad, which is free only on the raw image: preprocessing writes its zeros.
  const std::optional<Node> before = rewriter.private_producer<op::Elementwise>(inputs[0]);
  const std::optional<float> scale = before ? as_quantize(graph, *before) : std::nullopt;
  inputs[0] = scale ? before->inputs[0] : inputs[0];
  then(op::Pad{{0, 0, 0, 0}, {0, kChannels - image[1], 0, 0}});
  if (scale) {
    inputs[0] = graph.add(before->name, quantize_op(*scale), {inputs[0]});
  }
  then(op::Transpose{{0, 2, 3, 1}});
  then(op::Reshape{{image[0] * strips, image[2] / strips, image[3] / merged, merged * kChannels}});
  then(op::Transpose{{0, 3, 1, 2}});
  const Shape shape{graph.shape(inputs[1])[0], merged * kChannels, window.size[0], window.size[1]};
  inputs[1] = graph.add_constant(move_taps(*graph.constant(inputs[1]), shape, [&](Tap tap) {
    const std::int64_t column = tap[3] + shift;
    return Tap{tap[0], column % merged * kChannels + tap[1], tap[2], column / merged};
  }));
  Builder builder = rewriter.builder(node.name);
  const ValueId sums = builder.add(paired, inputs);
  return has_strips ? regrouped(builder, sums, result) : sums;
}

}  // namespace

void fold_space_to_depth(Graph& graph) { Rewriter::apply(graph, convolve_whole_picture); }

void pair_first_layer_pixels(Graph& graph) { Rewriter::apply(graph, convolve_pixel_pairs); }

}  // namespace framejet
