#include "engine/cuda/lazy_head.hpp"

#include <algorithm>

#include "compiler/kernels/pointwise/lazy_head_rows.hpp"
#include "engine/cuda/layers.hpp"

namespace framejet {
namespace {

/// With fewer output rows, as in a DETR, skipping the low-scoring ones gains nothing.
constexpr std::int64_t kMinLazyRows = 1024;

/// By node: whether it can be computed lazily, and only the output and other such nodes read it.
std::vector<bool> find_last_nodes(const Graph& graph) {
  std::vector<bool> is_last(graph.nodes.size());
  std::vector<bool> is_needed_whole(graph.values.size());
  for (auto index = std::ssize(graph.nodes) - 1; index >= 0; --index) {
    const Node& node = graph.nodes[index];
    is_last[index] = can_compute_lazily(graph, node) && !is_needed_whole[node.outputs[0]];
    for (const ValueId input : node.inputs) {
      is_needed_whole[input] = is_needed_whole[input] || !is_last[index];
    }
  }
  return is_last;
}

/// The tensors that the head's kernel computes inline. Marks in `replaces` the steps it covers.
std::map<ValueId, const Node*> find_lazy_values(const Plan& plan, std::vector<bool>& replaces) {
  const std::vector<bool> is_last = find_last_nodes(plan.graph);
  std::vector<bool> has_work(is_last.size());
  for (const Step& step : plan.steps) {
    replaces.push_back(is_last[step.node]);
    has_work[step.node] = true;
  }
  std::map<ValueId, const Node*> producers;
  const auto is_lazy = [&](ValueId value) { return producers.contains(value); };
  for (std::size_t index = 0; index < is_last.size(); ++index) {
    const Node& node = plan.graph.nodes[index];
    if (is_last[index] && (has_work[index] || std::ranges::any_of(node.inputs, is_lazy))) {
      producers[node.outputs[0]] = &node;
    }
  }
  return producers;
}

}  // namespace

std::optional<LazyHead> find_lazy_head(const Plan& plan) {
  const Graph& graph = plan.graph;
  if (graph.outputs.size() != 1) {
    return std::nullopt;
  }
  const ValueId output = graph.outputs[0].value;
  const auto& [element, shape] = graph.type(output);
  if (element != DataType::kFloat32 || shape.size() != 3 || shape[0] != 1) {
    return std::nullopt;
  }
  LazyHead head{.row_axis = shape[1] > shape[2] ? 1 : 2};
  const int column_axis = 3 - head.row_axis;
  if (shape[head.row_axis] < kMinLazyRows || shape[column_axis] <= ScoreGate::kBoxColumns) {
    return std::nullopt;
  }
  const HeadLayers head_layers{.graph = graph,
                               .output = output,
                               .row_axis = head.row_axis,
                               .column_axis = column_axis,
                               .producers = find_lazy_values(plan, head.replaces),
                               .place = [&](ValueId value) { return layer_tensor(plan, value); }};
  std::optional<Tactic> tactic =
      head_layers.producers.contains(output) ? lazy_head_rows_tactic(head_layers) : std::nullopt;
  if (!tactic) {
    return std::nullopt;
  }
  head.tactic = std::move(*tactic);
  return head;
}

}  // namespace framejet
