#include "tools/calibrate/sensitivity.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "compiler/ir/builder.hpp"
#include "compiler/quant/scales.hpp"

namespace framejet {

Graph with_gates(Graph graph, std::span<const ScaleGroup> groups, std::span<const float> scales) {
  using enum Function;
  const std::vector<Node> nodes = std::exchange(graph.nodes, {});
  const std::vector<Port> inputs = graph.inputs;
  const ValueId all_gates = graph.add_input("gates", {DataType::kFloat32, {std::ssize(groups)}});
  Builder builder(graph);
  std::vector<ValueId> gates;
  std::map<ValueId, std::size_t> group_of_source;
  std::map<int, std::size_t> group_of_layer;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    gates.push_back(builder.at(all_gates, 0, static_cast<std::int64_t>(i)));
    for (const ValueId source : scales[i] > 0 ? groups[i].sources : std::vector<ValueId>{}) {
      group_of_source[source] = i;
    }
    for (const int layer : groups[i].layers) {
      group_of_layer[layer] = i;
    }
  }

  std::vector<ValueId> replacements(graph.values.size());
  std::iota(replacements.begin(), replacements.end(), 0);
  const auto add_gated = [&](ValueId& x, ValueId change, std::size_t group) {
    x = builder.apply(kAdd, {x, builder.apply(kMul, {change, gates[group]})});
  };
  const auto gate_rounding_of = [&](ValueId value) {
    if (const auto group = group_of_source.find(value); group != group_of_source.end()) {
      ValueId& x = replacements[value];
      const ValueId rounded = builder.add(quantize_op(scales[group->second]), {x});
      add_gated(x, builder.apply(kSub, {rounded, x}), group->second);
    }
  };
  for (const Port& input : inputs) {
    gate_rounding_of(input.value);
  }
  for (int index = 0; index < std::ssize(nodes); ++index) {
    Node node = nodes[index];
    builder.set_name(node.name);
    for (ValueId& input : node.inputs) {
      input = replacements[input];
    }
    graph.nodes.push_back(node);
    // A layer is linear in its weights, so running it on their rounding errors gives its error.
    if (group_of_layer.contains(index) && layer_weights(graph, node) != nullptr) {
      std::vector<ValueId> operands = node.inputs;
      operands[1] =
          builder.apply(kSub, {builder.constant(rounded_weights(graph, node)), operands[1]});
      if (operands.size() > 2) {
        operands[2] = builder.constant(Tensor(graph.type(operands[2])));
      }
      add_gated(replacements[node.outputs[0]], builder.add(node.op, operands),
                group_of_layer[index]);
    }
    std::ranges::for_each(node.outputs, gate_rounding_of);
  }
  for (Port& output : graph.outputs) {
    output.value = replacements[output.value];
  }
  remove_dead_nodes(graph);
  return graph;
}

void choose_float_fallbacks(std::span<GroupSensitivity> groups, const FallbackLimits& limits,
                            const std::function<double()>& measure) {
  constexpr double kMinWorkInInt8 = 5.0 / 6;
  double estimate = 0;
  double work = 0;
  std::vector<GroupSensitivity*> worst_first;
  for (GroupSensitivity& group : groups) {
    if (group.is_int8) {
      estimate += group.squared_error;
      work += group.work;
      worst_first.push_back(&group);
    }
  }
  std::ranges::stable_sort(worst_first, std::greater<>(), [](const GroupSensitivity* group) {
    return group->squared_error / (group->work + group->traffic);
  });
  const auto fall_back_while = [&](double min_work, auto is_too_harmful) {
    for (GroupSensitivity* group : worst_first) {
      if (!group->is_int8 || work - group->work < min_work) {
        continue;
      }
      if (!is_too_harmful()) {
        return;
      }
      group->is_int8 = false;
      estimate -= group->squared_error;
      work -= group->work;
    }
  };

  const double max_error = limits.tolerance * limits.tolerance;
  fall_back_while(std::max(work - limits.max_fallback_work, kMinWorkInInt8),
                  [&] { return estimate > max_error / 4; });
  // Summing the groups' errors often overestimates by 1.5 times, so measure for costly fallbacks.
  fall_back_while(kMinWorkInInt8, [&] { return measure() > max_error; });
  if (const double measured = measure(); measured > max_error) {
    const double aim = max_error / 4 * std::min(estimate / measured, 1.0);
    fall_back_while(-1, [&] { return estimate > aim; });
  }
}

}  // namespace framejet
