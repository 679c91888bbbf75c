#include <algorithm>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"

namespace framejet {
namespace {

/// Each level takes three of a kernel's arguments.
constexpr std::size_t kMaxLevels = 4;

/// Goes back over a Reshape that keeps the first three axes, as stacking and flattening do.
ValueId before_stacking(Rewriter& rewriter, ValueId value) {
  const std::optional<Node> reshape = rewriter.private_producer<op::Reshape>(value);
  if (!reshape) {
    return value;
  }
  const Shape& from = rewriter.graph().shape(reshape->inputs[0]);
  const Shape& to = rewriter.graph().shape(value);
  const bool keeps =
      from.size() > 3 && to.size() > 3 && std::equal(to.begin(), to.begin() + 3, from.begin());
  return keeps ? reshape->inputs[0] : value;
}

/// The Samples whose points `value` has side by side. Empty if it is anything else.
std::vector<Node> find_samples(Rewriter& rewriter, ValueId value) {
  value = before_stacking(rewriter, value);
  const std::optional<Node> concat = rewriter.private_producer<op::Concat>(value);
  const bool has_levels = concat && std::get<op::Concat>(concat->op).axis == 3;
  std::vector<Node> samples;
  for (const ValueId part : has_levels ? concat->inputs : std::vector{value}) {
    std::optional<Node> sample =
        rewriter.private_producer<op::Sample>(before_stacking(rewriter, part));
    if (!sample || samples.size() == kMaxLevels) {
      return {};
    }
    samples.push_back(*std::move(sample));
  }
  return samples;
}

/// Goes back from `coordinates` over a shift and a scale, and returns them.
op::SampleSum::Axis skip_scale_and_shift(Rewriter& rewriter, ValueId& coordinates) {
  const auto skip = [&](Function function, double otherwise) {
    const WithNumber before =
        rewriter.with_number(coordinates, function).value_or(WithNumber{coordinates, otherwise});
    coordinates = before.value;
    return static_cast<float>(before.number);
  };
  const float shift = skip(Function::kAdd, 0);
  return {skip(Function::kMul, 1), shift};
}

std::optional<ValueId> to_sample_sum(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  const auto* reduce = std::get_if<op::Reduce>(&node.op);
  if (reduce == nullptr || reduce->kind != op::Reduce::Kind::kSum ||
      reduce->axes != std::vector{3} || graph.shape(node.inputs[0]).size() != 4) {
    return std::nullopt;
  }
  const Shape terms = graph.shape(node.inputs[0]);
  const auto factors = rewriter.operands_of(node.inputs[0], Function::kMul);
  for (int side = 0; factors && side < 2; ++side) {
    std::vector<ValueId> inputs{(*factors)[1 - side]};
    std::vector<Node> samples = find_samples(rewriter, (*factors)[side]);
    if (samples.empty() || graph.shape((*factors)[side]) != terms ||
        graph.shape(inputs[0]) != Shape{terms[0], 1, terms[2], terms[3]}) {
      continue;
    }
    op::SampleSum sum;
    for (Node& sample : samples) {
      sum.levels.push_back({skip_scale_and_shift(rewriter, sample.inputs[1]),
                            skip_scale_and_shift(rewriter, sample.inputs[2])});
      inputs.insert(inputs.end(), sample.inputs.begin(), sample.inputs.end());
    }
    return graph.add(node.name, sum, inputs);
  }
  return std::nullopt;
}

}  // namespace

void fuse_deformable_attention(Graph& graph) { Rewriter::apply(graph, to_sample_sum); }

}  // namespace framejet
