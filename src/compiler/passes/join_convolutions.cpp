#include <algorithm>
#include <map>

#include "base/int8.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"
#include "compiler/quant/scales.hpp"
#include "compiler/quant/shortcuts.hpp"

namespace framejet {
namespace {

/// The padding that embeds the kernel of `inner` in that of `outer`, if it fits.
std::optional<op::Pad> padding_to(const op::Conv& inner, const op::Conv& outer) {
  if (!inner.epilogue.empty() || !outer.epilogue.empty() || inner.groups != outer.groups ||
      inner.window.stride != outer.window.stride ||
      inner.window.dilation != outer.window.dilation) {
    return std::nullopt;
  }
  op::Pad pad{Shape(4, 0), Shape(4, 0)};
  for (const int side : {0, 1}) {
    const int offset = outer.window.pad_before[side] - inner.window.pad_before[side];
    const int before = offset / outer.window.dilation[side];
    const int after = outer.window.size[side] - inner.window.size[side] - before;
    if (offset % outer.window.dilation[side] != 0 || before < 0 || after < 0) {
      return std::nullopt;
    }
    pad.before[2 + side] = before;
    pad.after[2 + side] = after;
  }
  return pad;
}

std::optional<ValueId> add_weights(Rewriter& rewriter, const Node& node,
                                   const KnownScales& scales) {
  if (sole_function(node) != Function::kAdd) {
    return std::nullopt;
  }
  for (const int side : {0, 1}) {
    const std::optional<Node> outer = rewriter.private_producer<op::Conv>(node.inputs[side]);
    const std::optional<Node> inner = rewriter.private_producer<op::Conv>(node.inputs[1 - side]);
    if (!outer || !inner || outer->inputs[0] != inner->inputs[0] ||
        rewriter.graph().shape(node.inputs[0]) != rewriter.graph().shape(node.inputs[1])) {
      return std::nullopt;
    }
    if (scales.of(outer->inputs[0]) > 0) {
      return std::nullopt;
    }
    if (const auto pad = padding_to(std::get<op::Conv>(inner->op), std::get<op::Conv>(outer->op))) {
      Builder builder = rewriter.builder(outer->name);
      const ValueId padded = builder.add(*pad, {inner->inputs[1]});
      const ValueId weights = builder.apply(Function::kAdd, {outer->inputs[1], padded});
      const ValueId bias = builder.apply(Function::kAdd, {outer->inputs[2], inner->inputs[2]});
      return builder.add(outer->op, {outer->inputs[0], weights, bias});
    }
  }
  return std::nullopt;
}

/// Gives the first term's input the second's scale, and returns both terms' weights for that. Empty
/// unless these are INT8 weights too.
std::optional<ValueId> join_int8_weights(Rewriter& rewriter, Node& first, const Node& second,
                                         const KnownScales& scales) {
  Graph& graph = rewriter.graph();
  const std::optional<Node> rounding = rewriter.private_producer<op::Elementwise>(first.inputs[0]);
  const float shared = scales.of(second.inputs[0]);
  if (!rounding || !as_quantize(graph, *rounding) || shared == 0) {
    return std::nullopt;
  }
  const double ratio = static_cast<double>(scales.of(first.inputs[0])) / shared;
  Builder builder = rewriter.builder(rounding->name);
  const ValueId weights = joined_weights(builder, first, second, ratio);
  if (!find_weight_scales(*graph.constant(weights))) {
    return std::nullopt;
  }
  const ValueId rescaled = builder.apply(Function::kMul, {rounding->inputs[0], 1 / ratio});
  first.inputs[0] = builder.add(quantize_op(shared), {rescaled});
  return weights;
}

std::optional<ValueId> convolve_both_inputs(Rewriter& rewriter, const Node& node,
                                            const KnownScales& scales) {
  if (sole_function(node) != Function::kAdd || node.inputs[0] == node.inputs[1]) {
    return std::nullopt;
  }
  const Shape result = rewriter.graph().shape(node.outputs[0]);
  std::vector<Node> terms;
  for (const ValueId term : node.inputs) {
    std::optional<Node> conv = rewriter.private_producer<op::Conv>(term);
    if (!conv || !can_be_joined(rewriter.graph(), *conv, scales.of(conv->inputs[0]) > 0) ||
        rewriter.graph().shape(term) != result) {
      return std::nullopt;
    }
    terms.push_back(*std::move(conv));
  }
  Builder builder = rewriter.builder(terms[0].name);
  std::optional<ValueId> weights;
  if (scales.of(terms[0].inputs[0]) == 0 && scales.of(terms[1].inputs[0]) == 0) {
    weights = joined_weights(builder, terms[0], terms[1], 1);
  } else if (weights = join_int8_weights(rewriter, terms[0], terms[1], scales); !weights) {
    std::swap(terms[0], terms[1]);
    weights = join_int8_weights(rewriter, terms[0], terms[1], scales);
  }
  if (!weights) {
    return std::nullopt;
  }
  for (Node& term : terms) {
    for (const int side : {0, 1}) {
      const int stride = std::get<op::Conv>(term.op).window.stride[side];
      term.inputs[0] = builder.slice(term.inputs[0], {2 + side, 0, result[2 + side], stride});
    }
  }
  const ValueId inputs = builder.concat({terms[0].inputs[0], terms[1].inputs[0]}, 1);
  const ValueId bias = builder.apply(Function::kAdd, {terms[0].inputs[2], terms[1].inputs[2]});
  return builder.add(op::Conv{}, {inputs, *weights, bias});
}

bool is_regrouping(const Op& op) { return holds_any<op::Reshape, op::Transpose>(op); }

/// Maps each value to its earliest duplicate: the same Reshapes and Transposes of one tensor.
std::vector<ValueId> first_equals(const Graph& graph) {
  std::vector<ValueId> first = identity_order(graph.values.size());
  std::map<std::tuple<ValueId, Shape, std::vector<int>>, ValueId> seen;
  for (const Node& node : graph.nodes) {
    if (is_regrouping(node.op)) {
      const auto* transpose = std::get_if<op::Transpose>(&node.op);
      const std::tuple key(first[node.inputs[0]], graph.shape(node.outputs[0]),
                           transpose != nullptr ? transpose->order : std::vector<int>{});
      first[node.outputs[0]] = seen.try_emplace(key, node.outputs[0]).first->second;
    }
  }
  return first;
}

/// Marks the values whose readers all accept a slice of a wider tensor. A Concat or an output needs
/// its own placement, and an Add may need more precision than the sibling convolutions get.
std::vector<bool> find_plain_operands(const Graph& graph) {
  std::vector<bool> is_plain(graph.values.size(), true);
  for (const Port& output : graph.outputs) {
    is_plain[output.value] = false;
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool takes_one = holds_any<op::Conv, op::Sample>(node->op) ||
                           (is_regrouping(node->op) && is_plain[node->outputs[0]]);
    const std::size_t operands = holds_any<op::Attention>(node->op) ? 3 : (takes_one ? 1 : 0);
    for (std::size_t i = operands; i < node->inputs.size(); ++i) {
      is_plain[node->inputs[i]] = false;
    }
  }
  return is_plain;
}

/// Convolutions of one input that differ only in their weights, in graph order.
using Siblings = std::vector<Node>;

std::vector<Siblings> find_siblings(const Graph& graph) {
  const std::vector<ValueId> first = first_equals(graph);
  const std::vector<bool> is_plain = find_plain_operands(graph);
  std::vector<Siblings> families;
  for (const Node& node : graph.nodes) {
    const auto* conv = std::get_if<op::Conv>(&node.op);
    // Readers can use a slice in place only if it is whole 16-byte vectors. A layer with fewer than
    // 8 input channels may transform coordinates, which need float32, so it is not merged.
    const int vector = result_scale(graph, node) > 0 ? 16 : 8;
    if (conv == nullptr || conv->groups != 1 || node.inputs.size() != 3 ||
        !is_plain[node.outputs[0]] || graph.shape(node.outputs[0])[1] % vector != 0 ||
        graph.shape(node.inputs[0])[1] < 8) {
      continue;
    }
    const auto family = std::ranges::find_if(families, [&](const Siblings& siblings) {
      const auto& other = std::get<op::Conv>(siblings[0].op);
      return first[siblings[0].inputs[0]] == first[node.inputs[0]] &&
             other.window == conv->window && other.epilogue == conv->epilogue;
    });
    (family == families.end() ? families.emplace_back() : *family).push_back(node);
  }
  std::erase_if(families, [](const Siblings& siblings) { return siblings.size() == 1; });
  return families;
}

}  // namespace

void fold_summed_convolutions(Graph& graph) {
  const KnownScales scales(graph);
  Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) {
    return add_weights(rewriter, node, scales);
  });
}

void join_shortcuts(Graph& graph) {
  const KnownScales scales(graph);
  Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) {
    return convolve_both_inputs(rewriter, node, scales);
  });
}

void merge_sibling_convolutions(Graph& graph) {
  const std::vector<Siblings> families = find_siblings(graph);
  std::map<ValueId, ValueId> slices;  // Maps each old result to its slice.
  Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    const auto family = std::ranges::find(
        families, node.outputs[0], [](const Siblings& siblings) { return siblings[0].outputs[0]; });
    if (family != families.end()) {
      Builder builder = rewriter.builder(node.name);
      const auto joined = [&](int input) {
        std::vector<ValueId> parts(family->size());
        std::ranges::transform(*family, parts.begin(),
                               [&](const Node& sibling) { return sibling.inputs[input]; });
        return builder.concat(parts, 0);
      };
      const ValueId all = builder.add(node.op, {node.inputs[0], joined(1), joined(2)});
      std::int64_t start = 0;
      for (const Node& sibling : *family) {
        const std::int64_t count = builder.shape(sibling.outputs[0])[1];
        slices[sibling.outputs[0]] = builder.slice(all, {1, start, count});
        start += count;
      }
    }
    const auto slice = slices.find(node.outputs[0]);
    return slice == slices.end() ? std::nullopt : std::optional(slice->second);
  });
}

}  // namespace framejet
