#include "compiler/plan/natural_layouts.hpp"

#include <algorithm>

#include "compiler/plan/axis_orders.hpp"

namespace framejet {
namespace {

class LayoutChooser {
 public:
  LayoutChooser(const Graph& graph, const PlanOptions& options, const Precisions& precisions)
      : graph_(graph),
        options_(options),
        precisions_(precisions),
        readers_(graph.values.size()),
        layouts_(graph.values.size()) {
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      for (const ValueId input : node->inputs) {
        readers_[input].push_back(&*node);
      }
    }
  }

  std::vector<Layout> choose() && {
    for (const Port& input : graph_.inputs) {
      layouts_[input.value] = for_input(input);
    }
    for (const Node& node : graph_.nodes) {
      for (const ValueId output : node.outputs) {
        layouts_[output] = precisions_.with_scale(
            is_view(node.op) ? for_view(node) : for_result(node, output), output);
      }
    }
    return std::move(layouts_);
  }

 private:
  Layout for_input(const Port& input) const {
    const Shape& shape = graph_.shape(input.value);
    const std::vector<const Node*>& readers = readers_[input.value];
    if (options_.native_ports && !readers.empty() && is_float(input.declared)) {
      if (readers.size() == 1 && appends_zero_channels(readers[0]->op)) {
        return ordered_layout({precisions_.stored[readers[0]->outputs[0]], shape},
                              channels_last_order(), graph_.shape(readers[0]->outputs[0])[1]);
      }
      if (std::ranges::all_of(readers, [&](const Node* node) {
            return convolves(*node, input.value) &&
                   precisions_.of(*node) == precisions_.of(*readers[0]);
          })) {
        return conv_layout(shape, precisions_.of(*readers[0]));
      }
    }
    return dense_layout({port_element(graph_, input, options_), shape});
  }

  Layout for_view(const Node& node) const {
    const Layout& input = layouts_[node.inputs[0]];
    if (const std::optional<Placement> view = apply_view(node.op, {.layout = input})) {
      return view->layout;
    }
    // The view needs a copy, which may as well suit a convolution, as after a pixel shuffle.
    const ValueId output = node.outputs[0];
    const TensorType stored{precisions_.stored[output], graph_.shape(output)};
    Layout dense = dense_layout(stored);
    if (stored.shape.size() != 4 || suits_readers(output, {.layout = dense})) {
      return dense;
    }
    const Layout pixels = ordered_layout(stored, channels_last_order());
    return suits_readers(output, {.layout = pixels}) ? pixels : dense;
  }

  Layout for_result(const Node& node, ValueId output) const {
    const std::vector<Layout> choices = choices_for(node, output);
    const auto suitable = std::ranges::find_if(
        choices, [&](const Layout& layout) { return suits_readers(output, {.layout = layout}); });
    return suitable == choices.end() ? choices.front() : *suitable;
  }

  /// The candidate layouts for a node's output, best first.
  std::vector<Layout> choices_for(const Node& node, ValueId output) const {
    const TensorType stored{precisions_.stored[output], graph_.shape(output)};
    if (holds_any<op::Custom>(node.op)) {
      return {dense_layout(stored)};
    }
    const int vector = kVectorBytes / size_bytes(stored.element);
    if (holds_any<op::Conv>(node.op)) {
      const Layout padded = ordered_layout(stored, channels_last_order(), vector);
      const Layout tight = ordered_layout(stored, channels_last_order());
      return stored.shape[1] > vector ? std::vector{padded, tight} : std::vector{tight, padded};
    }
    std::vector<Layout> choices{ordered_layout(stored, inherited_order(node, stored.shape.size()))};
    if (stored.shape.size() == 4) {
      choices.push_back(ordered_layout(stored, channels_last_order(), vector));
    }
    for (const Node* reader : readers_[output]) {
      if (const auto* transpose = std::get_if<op::Transpose>(&reader->op)) {
        choices.push_back(ordered_layout(stored, transpose->order));
      }
    }
    choices.push_back(dense_layout(stored));
    return choices;
  }

  /// The axis order of the largest input, so that the kernel reads and writes in the same order.
  AxisOrder inherited_order(const Node& node, std::size_t rank) const {
    const Layout* largest = nullptr;
    for (const ValueId input : node.inputs) {
      const Layout& layout = layouts_[input];
      if (graph_.constant(input) == nullptr && layout.shape.size() == rank &&
          (largest == nullptr || element_count(layout.shape) > element_count(largest->shape))) {
        largest = &layout;
      }
    }
    const bool inherits = largest != nullptr && !holds_any<op::MatMul>(node.op);
    return inherits ? order_of(*largest) : identity_order(rank);
  }

  bool suits_readers(ValueId value, const Placement& place) const {
    return std::ranges::all_of(readers_[value], [&](const Node* reader) {
      if (is_view(reader->op)) {
        const std::optional<Placement> view = apply_view(reader->op, place);
        return view && suits_readers(reader->outputs[0], *view);
      }
      // Check only the layout: a later type conversion is cheapest if it keeps the axis order.
      return !convolves(*reader, value) || conv_can_read(place, place.layout.element);
    });
  }

  static bool convolves(const Node& node, ValueId value) {
    return holds_any<op::Conv>(node.op) && node.inputs[0] == value;
  }

  const Graph& graph_;
  const PlanOptions& options_;
  const Precisions& precisions_;
  std::vector<std::vector<const Node*>> readers_;
  std::vector<Layout> layouts_;
};

}  // namespace

Layout conv_layout(const Shape& shape, Precision precision) {
  const DataType element = operand_element(precision);
  return ordered_layout({element, shape}, channels_last_order(),
                        kVectorBytes / size_bytes(element));
}

std::vector<Layout> natural_layouts(const Graph& graph, const PlanOptions& options,
                                    const Precisions& precisions) {
  return LayoutChooser(graph, options, precisions).choose();
}

bool appends_zero_channels(const Op& op) {
  const auto* pad = std::get_if<op::Pad>(&op);
  return pad != nullptr && pad->fill == 0 && pad->before == Shape(4, 0) &&
         pad->after == Shape{0, pad->after[1], 0, 0};
}

}  // namespace framejet
