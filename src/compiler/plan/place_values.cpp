// Placement takes two sweeps. Backwards, each output and Concat tries to have its inputs' producers
// write directly into its buffer. Forwards, all other values get their own buffers, views become
// strides, and a copy is inserted wherever a required layout could not be met.

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/ir/reference.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/plan/axis_orders.hpp"
#include "compiler/plan/natural_layouts.hpp"
#include "compiler/plan/overflow.hpp"
#include "compiler/plan/plan.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

class Placer {
 public:
  Placer(Graph graph, const PlanOptions& options)
      : options_(options),
        precisions_(choose_precisions(graph, options.precision, options.layer_precisions,
                                      options.kept_from_int8, options.widening)),
        natural_(natural_layouts(graph, options, precisions_)),
        nodes_(std::exchange(graph.nodes, {})),
        producers_(graph.values.size()),
        plan_{std::move(graph)} {
    for (const Node& node : nodes_) {
      for (const ValueId output : node.outputs) {
        producers_[output] = &node;
      }
    }
    for (const Value& value : plan_.graph.values) {
      plan_.placements.push_back({.layout = dense_layout(value.type)});
      plan_.placements.back().layout.item_stride = 0;
    }
  }

  Plan place() && {
    Graph& graph = plan_.graph;
    for (const Port& input : graph.inputs) {
      plan_.placements[input.value] = new_buffer(natural_[input.value], true);
    }
    for (Port& output : graph.outputs) {
      const TensorType stored{port_element(graph, output, options_), graph.shape(output.value)};
      output.value = direct_to(output.value, new_buffer(dense_layout(stored), true), output.name);
    }
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      if (holds_any<op::Concat>(node->op)) {
        direct_parts(*node);
      }
    }

    for (ValueId value = 0; value < std::ssize(producers_); ++value) {
      if (producers_[value] == nullptr) {
        emit_copies_of(value);
      }
    }
    for (const Node& node : nodes_) {
      emit(node);
      for (const ValueId output : node.outputs) {
        emit_copies_of(output);
      }
    }
    return std::move(plan_);
  }

 private:
  Placement new_buffer(const Layout& layout, bool is_port = false) {
    // Kernels index within one item with 32-bit offsets.
    if (layout.item_stride > INT32_MAX) {
      throw ModelError("a tensor of {} is too large once its channels are padded",
                       to_string(layout.shape));
    }
    plan_.buffers.push_back({layout.item_stride * size_bytes(layout.element), is_port});
    return {static_cast<int>(plan_.buffers.size()) - 1, 0, layout};
  }

  bool is_placed(ValueId value) const { return plan_.placements[value].buffer >= 0; }

  void give_own_buffer(ValueId value) {
    if (!is_placed(value)) {
      plan_.placements[value] = new_buffer(natural_[value]);
    }
  }

  Node make_copy(const std::string& name, ValueId from, const Placement& to) {
    const TensorType type = plan_.graph.type(from);
    plan_.graph.values.push_back({type});
    plan_.placements.push_back(to);
    precisions_.of_producer.push_back(float_precision(options_.precision));
    precisions_.scales.push_back(precisions_.scales[from]);
    const op::Elementwise copy{make_expression(Function::kInput, {&type.element, 1}, type.element)};
    return {name, copy, {from}, {static_cast<ValueId>(plan_.graph.values.size()) - 1}};
  }

  /// Tries to make the producer of `value` write directly to `place`, looking through views.
  bool claim(ValueId value, const Placement& place) {
    const Node* producer = producers_[value];
    if (producer == nullptr || is_placed(value) || holds_any<op::Custom>(producer->op) ||
        size_bytes(place.layout.element) < size_bytes(natural_[value].element)) {
      return false;
    }
    if (is_view(producer->op)) {
      const ValueId input = producer->inputs[0];
      const std::optional<Placement> source =
          undo_view(producer->op, plan_.graph.shape(input), place);
      if (!source || !claim(input, *source)) {
        return false;
      }
    } else if (holds_any<op::Conv>(producer->op) && !has_adjacent_channels(place.layout)) {
      return false;
    }
    plan_.placements[value] = place;
    return true;
  }

  /// Returns `value` if its producer can write to `place`, or else a new copy of it placed there.
  ValueId direct_to(ValueId value, const Placement& place, const std::string& name) {
    if (claim(value, place)) {
      return value;
    }
    return copies_.emplace(value, make_copy(name, value, place))->second.outputs[0];
  }

  void direct_parts(Node& concat) {
    const int axis = std::get<op::Concat>(concat.op).axis;
    give_own_buffer(concat.outputs[0]);
    const Placement whole = plan_.placements[concat.outputs[0]];
    std::int64_t start = 0;
    for (ValueId& part : concat.inputs) {
      const std::int64_t count = plan_.graph.shape(part)[axis];
      part = direct_to(part, *apply_view(op::Slice{axis, start, count}, whole), concat.name);
      start += count;
    }
  }

  void append(Node node, bool has_work) {
    // An empty output is a copy of an empty constant, and a kernel cannot have an empty grid.
    if (has_work && element_count(plan_.graph.shape(node.outputs[0])) > 0) {
      plan_.steps.push_back({static_cast<int>(plan_.graph.nodes.size()), {}, precisions_.of(node)});
    }
    plan_.graph.nodes.push_back(std::move(node));
  }

  void emit_copies_of(ValueId value) {
    for (auto copy = copies_.lower_bound(value); copy != copies_.upper_bound(value); ++copy) {
      append(copy->second, true);
    }
  }

  /// Copies `from` into the layout `wanted`, or reuses an identical copy made for another reader.
  ValueId copy_as(const std::string& name, ValueId from, const Layout& wanted) {
    const Layout layout = precisions_.with_scale(wanted, from);
    const Placement source = plan_.placements[from];
    for (const auto& [original, copy] : shared_copies_) {
      const Placement& other = plan_.placements[original];
      if (source.buffer >= 0 && other.buffer == source.buffer && other.offset == source.offset &&
          other.layout == source.layout && plan_.placements[copy].layout == layout) {
        return copy;
      }
    }
    append(make_copy(name, from, new_buffer(layout)), true);
    return shared_copies_.emplace_back(from, plan_.graph.nodes.back().outputs[0]).second;
  }

  /// A layout for a copy of a Reshape's input, which gives the result its natural order of axes.
  Layout reshapable(const Node& reshape) const {
    const Layout& natural = natural_[reshape.outputs[0]];
    const Shape& input = plan_.graph.shape(reshape.inputs[0]);
    const Layout result = ordered_layout({natural.element, natural.shape}, order_of(natural));
    const std::optional<Placement> source = undo_view(reshape.op, input, {.layout = result});
    return source ? source->layout : dense_layout({natural.element, input});
  }

  void emit_view(Node node) {
    ValueId& input = node.inputs[0];
    if (!is_placed(node.outputs[0])) {
      if (!apply_view(node.op, plan_.placements[input])) {
        input = copy_as(node.name, input, reshapable(node));
      }
      plan_.placements[node.outputs[0]] = *apply_view(node.op, plan_.placements[input]);
    }
    append(std::move(node), false);
  }

  /// Makes a Pad of the image's channels a view, if native_ports already stores the zeros.
  bool pads_in_place(const Node& node) {
    if (!options_.native_ports || !appends_zero_channels(node.op) || is_placed(node.outputs[0]) ||
        producers_[node.inputs[0]] != nullptr) {
      return false;
    }
    Placement wider = plan_.placements[node.inputs[0]];
    wider.layout.shape = plan_.graph.shape(node.outputs[0]);
    const TensorType stored{wider.layout.element, wider.layout.shape};
    if (wider.layout != ordered_layout(stored, channels_last_order())) {
      return false;
    }
    plan_.placements[node.outputs[0]] = wider;
    return true;
  }

  ValueId readable_by_conv(const Node& conv) {
    const ValueId image = conv.inputs[0];
    const Precision precision = precisions_.of(conv);
    return is_placed(image) && conv_can_read(plan_.placements[image], operand_element(precision))
               ? image
               : copy_as(conv.name, image, conv_layout(plan_.graph.shape(image), precision));
  }

  ValueId readable_by_plugin(const Node& node, ValueId input) {
    TensorType stored = plan_.graph.type(input);
    if (is_float(stored.element)) {
      stored.element = operand_element(precisions_.of(node));
    }
    const Layout dense = precisions_.with_scale(dense_layout(stored), input);
    return !is_placed(input) || plan_.placements[input].layout == dense
               ? input
               : copy_as(node.name, input, dense);
  }

  void emit(Node node) {
    if (is_view(node.op)) {
      emit_view(std::move(node));
      return;
    }
    if (holds_any<op::Conv>(node.op)) {
      node.inputs[0] = readable_by_conv(node);
    } else if (holds_any<op::Custom>(node.op)) {
      for (ValueId& input : node.inputs) {
        input = readable_by_plugin(node, input);
      }
    }
    const bool has_work = !holds_any<op::Concat>(node.op) && !pads_in_place(node);
    for (const ValueId output : node.outputs) {
      give_own_buffer(output);
    }
    append(std::move(node), has_work);
  }

  const PlanOptions& options_;
  Precisions precisions_;
  std::vector<Layout> natural_;
  std::vector<Node> nodes_;
  std::vector<const Node*> producers_;
  Plan plan_;
  std::multimap<ValueId, Node> copies_;                     ///< Keyed by the source value.
  std::vector<std::pair<ValueId, ValueId>> shared_copies_;  ///< (source, copy)
};

/// One picture of up to about 360x360 leaves most of a large GPU idle.
bool fills_gpu(const Graph& graph, const PlanOptions& options) {
  constexpr std::int64_t kMaxSmallElements = 400'000;
  return !options.is_for_one_item || std::ranges::any_of(graph.inputs, [&](const Port& input) {
    return element_count(graph.shape(input.value)) > kMaxSmallElements;
  });
}

}  // namespace

Plan place_values(Graph graph, const PlanOptions& options) {
  return Placer(std::move(graph), options).place();
}

Plan make_plan(Graph graph, const PlanOptions& options) {
  optimize(graph, options.precision, !options.layer_precisions.empty(), fills_gpu(graph, options));
  Plan plan = place_values(std::move(graph), options);
  plan_arena(plan);
  place_overflow_checks(plan);
  return plan;
}

std::vector<Tensor> evaluate_step(const Plan& plan, const Step& step,
                                  std::vector<Tensor> operands) {
  const Op& op = plan.graph.nodes[step.node].op;
  const int rounded = holds_any<op::Conv>(op) ? 2 : (holds_any<op::Attention>(op) ? 3 : 0);
  for (int i = 0; i < rounded && step.precision == Precision::kFp16; ++i) {
    operands[i] = operands[i].cast(DataType::kFloat16).cast(DataType::kFloat32);
  }
  return reference::evaluate(op, operands);
}

}  // namespace framejet
