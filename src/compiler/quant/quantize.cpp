#include "compiler/quant/quantize.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/int8.hpp"
#include "compiler/ir/reference.hpp"
#include "compiler/quant/scales.hpp"
#include "compiler/quant/shortcuts.hpp"

namespace framejet {
namespace {

bool is_int8_plugin(const Graph& graph, const Node& node) {
  const auto* custom = std::get_if<op::Custom>(&node.op);
  return custom != nullptr && custom->definition->offers_int8() && node.outputs.size() == 1 &&
         is_float(graph.type(node.outputs[0]).element);
}

/// True for a layer worth running in INT8. One with under 8 input channels reads images or
/// coordinates, and one with a single output channel is a DFL box regression or a cheap score.
bool gains_from_int8(const Graph& graph, const Node& node) {
  constexpr std::int64_t kMinChannels = 8;
  if (layer_weights(graph, node) == nullptr) {
    return false;
  }
  const auto channels = [&](ValueId value) {
    const Shape& shape = graph.shape(value);
    return holds_any<op::Conv>(node.op) ? shape[1] : shape.back();
  };
  return channels(node.inputs[0]) >= kMinChannels && channels(node.outputs[0]) > 1;
}

bool is_sum(const Node& node) {
  const auto* sum = std::get_if<op::Elementwise>(&node.op);
  return sum != nullptr && sum->expression.back().function == Function::kAdd &&
         node.inputs.size() == 2;
}

Tensor transposed_matrix(const Tensor& matrix) {
  return reference::evaluate(op::swap_last_axes(2), {&matrix, 1})[0];
}

class GroupFinder {
 public:
  explicit GroupFinder(const Graph& graph)
      : graph_(graph), producers_(graph.values.size()), parents_(graph.values.size(), kNone) {
    for (const Node& node : graph.nodes) {
      producers_[node.outputs[0]] = &node;
    }
  }

  std::vector<ScaleGroup> find() && {
    std::vector<bool> feeds_layer(graph_.values.size());
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
      const bool is_inner = feeds_layer[node->outputs[0]];
      const std::vector<ValueId> wanted = wanted_by(*node, is_inner);
      for (const ValueId value : wanted) {
        gather_sources(value);
      }
      for (const ValueId input : node->inputs) {
        feeds_layer[input] = feeds_layer[input] || is_inner || !wanted.empty();
      }
    }
    return list_groups();
  }

 private:
  static constexpr ValueId kNone = -1;

  bool is_computed_float(ValueId value) const {
    return graph_.constant(value) == nullptr && is_float(graph_.type(value).element);
  }

  /// True for a residual Add of two convolutions. One of them fuses the Add and reads the other's
  /// result from memory, so that result is worth storing as INT8.
  bool adds_a_projection(const Node& node) const {
    const auto is_convolved = [&](ValueId value) {
      const Node* conv = producers_[value];
      return conv != nullptr && holds_any<op::Conv>(conv->op) && gains_from_int8(graph_, *conv);
    };
    return is_sum(node) && std::ranges::all_of(node.inputs, is_convolved) &&
           producers_[node.inputs[0]]->inputs[0] != producers_[node.inputs[1]]->inputs[0];
  }

  /// The tensors that this node gains from having in INT8. `is_inner`: a later INT8 layer follows.
  std::vector<ValueId> wanted_by(const Node& node, bool is_inner) const {
    std::vector<ValueId> wanted;
    if (gains_from_int8(graph_, node)) {
      wanted = {node.inputs[0]};
    } else if (is_inner && adds_a_projection(node)) {
      wanted = {node.inputs[1]};
    } else if (is_inner && is_int8_plugin(graph_, node)) {
      wanted = node.inputs;
      wanted.push_back(node.outputs[0]);
    }
    std::erase_if(wanted, [&](ValueId value) { return !is_computed_float(value); });
    return wanted;
  }

  /// True for an image input, which stays float even if YOLOX's stem slices it into more channels.
  bool is_picture(ValueId value) const {
    const Shape& shape = graph_.shape(value);
    return producers_[value] == nullptr && shape.size() == 4 && std::min(shape[1], shape[3]) <= 4;
  }

  bool is_source(ValueId value) const {
    const Node* node = producers_[value];
    return node == nullptr || !preserves_scale(node->op) ||
           !std::ranges::all_of(node->inputs, [&](ValueId x) { return is_computed_float(x); });
  }

  ValueId root_of(ValueId value) {
    while (parents_[value] != value) {
      value = parents_[value] = parents_[parents_[value]];
    }
    return value;
  }

  void gather_sources(ValueId wanted) {
    if (parents_[wanted] != kNone) {
      return;
    }
    parents_[wanted] = wanted;
    for (std::vector pending{wanted}; !pending.empty();) {
      const ValueId value = pending.back();
      pending.pop_back();
      if (is_source(value)) {
        continue;
      }
      for (const ValueId input : producers_[value]->inputs) {
        if (parents_[input] == kNone) {
          parents_[input] = input;
          pending.push_back(input);
        }
        const ValueId root = root_of(value);
        parents_[root_of(input)] = root;
      }
    }
  }

  std::vector<ScaleGroup> list_groups() {
    std::vector<ScaleGroup> groups;
    std::map<ValueId, std::size_t> positions;  // Union-find root to index in `groups`.
    const auto group_of = [&](ValueId value) -> ScaleGroup& {
      const auto [entry, is_new] = positions.try_emplace(root_of(value), groups.size());
      return is_new ? groups.emplace_back() : groups[entry->second];
    };
    for (ValueId value = 0; value < std::ssize(parents_); ++value) {
      if (parents_[value] != kNone) {
        group_of(value).members.push_back(value);
        if (is_source(value)) {
          group_of(value).sources.push_back(value);
        }
      }
    }
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      const Node& node = graph_.nodes[index];
      if ((layer_weights(graph_, node) != nullptr || is_int8_plugin(graph_, node)) &&
          parents_[node.inputs[0]] != kNone) {
        group_of(node.inputs[0]).layers.push_back(index);
      }
    }
    std::erase_if(groups, [&](const ScaleGroup& group) {
      return std::ranges::any_of(group.sources, [&](ValueId x) { return is_picture(x); }) ||
             std::ranges::any_of(graph_.outputs, [&](const Port& output) {
               return std::ranges::binary_search(group.members, output.value);
             });
    });
    return groups;
  }

  const Graph& graph_;
  std::vector<const Node*> producers_;
  std::vector<ValueId> parents_;  ///< A union-find forest; kNone for ungrouped values.
};

/// Rounds the weights of the INT8 shortcuts that can be joined, and returns the shortcuts' results.
/// `scales` is indexed by ValueId.
std::vector<ValueId> prepare_shortcuts(Graph& graph, std::span<const float> scales) {
  std::vector<int> readers(graph.values.size());
  std::vector<Node*> joinable(graph.values.size());
  for (Node& node : graph.nodes) {
    std::ranges::for_each(node.inputs, [&](ValueId input) { ++readers[input]; });
    if (can_be_joined(graph, node, true) && scales[node.inputs[0]] > 0) {
      joinable[node.outputs[0]] = &node;
    }
  }
  const auto is_term = [&](ValueId value) { return joinable[value] && readers[value] == 1; };
  std::vector<ValueId> results;
  for (const Node& node : graph.nodes) {
    if (is_sum(node) && std::ranges::all_of(node.inputs, is_term) &&
        graph.shape(node.inputs[0]) == graph.shape(node.inputs[1])) {
      Node& first = *joinable[node.inputs[0]];
      Node& second = *joinable[node.inputs[1]];
      if (readers[first.inputs[0]] == 1 || readers[second.inputs[0]] == 1) {
        round_weights_together(
            graph, first, second,
            static_cast<double>(scales[first.inputs[0]]) / scales[second.inputs[0]]);
        results.push_back(node.inputs[1]);
      }
    }
  }
  return results;
}

}  // namespace

std::vector<ScaleGroup> find_scale_groups(const Graph& graph) { return GroupFinder(graph).find(); }

const Tensor* layer_weights(const Graph& graph, const Node& node) {
  if (holds_any<op::Conv>(node.op)) {
    return graph.constant(node.inputs[1]);
  }
  const Tensor* matrix = holds_any<op::MatMul>(node.op) ? graph.constant(node.inputs[1]) : nullptr;
  return matrix != nullptr && matrix->size() > 0 &&
                 matrix->size() == matrix->shape().end()[-2] * matrix->shape().back()
             ? matrix
             : nullptr;
}

Tensor weights_by_output(const Graph& graph, const Node& node) {
  const Tensor& weights = *layer_weights(graph, node);
  const Shape& shape = weights.shape();
  return holds_any<op::Conv>(node.op)
             ? weights
             : transposed_matrix(weights.reshaped({shape.end()[-2], shape.back()}));
}

Tensor rounded_weights(const Graph& graph, const Node& node) {
  const Tensor rounded = fake_quantize_weights(weights_by_output(graph, node));
  return holds_any<op::Conv>(node.op)
             ? rounded
             : transposed_matrix(rounded).reshaped(graph.shape(node.inputs[1]));
}

void quantize(Graph& graph, std::span<const ScaleGroup> groups, std::span<const float> scales) {
  std::vector<float> member_scales(graph.values.size());
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (const ValueId member : groups[i].members) {
      member_scales[member] = scales[i];
    }
  }
  for (const ValueId never_stored : prepare_shortcuts(graph, member_scales)) {
    member_scales[never_stored] = 0;
  }

  std::vector<float> source_scales(member_scales.size());
  std::map<ValueId, ValueId> rounded;  // Cached: an unrolled RNN's layers share weights.
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (const ValueId source : groups[i].sources) {
      source_scales[source] = member_scales[source];
    }
    for (const int layer : groups[i].layers) {
      Node& node = graph.nodes[layer];
      if (scales[i] > 0 && layer_weights(graph, node) != nullptr) {
        if (!rounded.contains(node.inputs[1])) {
          rounded[node.inputs[1]] = graph.add_constant(rounded_weights(graph, node));
        }
        node.inputs[1] = rounded[node.inputs[1]];
      }
    }
  }

  std::vector<ValueId> replacements = identity_order(graph.values.size());
  const auto quantize_source = [&](const std::string& name, ValueId value) {
    if (source_scales[value] > 0) {
      replacements[value] = graph.add(name, quantize_op(source_scales[value]), {value});
    }
  };
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  for (const Port& input : graph.inputs) {
    quantize_source(input.name, input.value);
  }
  for (Node& node : nodes) {
    for (ValueId& input : node.inputs) {
      input = replacements[input];
    }
    graph.nodes.push_back(node);
    for (const ValueId output : node.outputs) {
      quantize_source(node.name, output);
    }
  }
  remove_dead_nodes(graph);
}

}  // namespace framejet
