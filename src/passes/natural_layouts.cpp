#include "passes/natural_layouts.hpp"

#include <algorithm>

#include "passes/views.hpp"

namespace framejet {
namespace {

bool multiplies_matrices(const Op& op) {
  return std::holds_alternative<op::Conv>(op) || std::holds_alternative<op::MatMul>(op);
}

bool only_moves_elements(const Op& op) {
  return std::holds_alternative<op::Concat>(op) || std::holds_alternative<op::Gather>(op);
}

class LayoutChooser {
 public:
  LayoutChooser(const Graph& graph, const PlanOptions& options)
      : graph_(graph),
        options_(options),
        readers_(graph.values.size()),
        feeds_products_(graph.values.size()),
        layouts_(graph.values.size()) {
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      const bool feeds = multiplies_matrices(node->op) || feeds_products_[node->outputs[0]];
      for (const ValueId input : node->inputs) {
        readers_[input].push_back(&*node);
        feeds_products_[input] = feeds_products_[input] || feeds;
      }
    }
  }

  std::vector<Layout> choose() && {
    for (const Port& input : graph_.inputs) {
      layouts_[input.value] = for_input(input);
    }
    for (const Node& node : graph_.nodes) {
      for (const ValueId output : node.outputs) {
        layouts_[output] = is_view(node.op) ? for_view(node) : for_result(node, output);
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
        return ordered_layout({conv_element(options_.precision), shape}, channels_last_order(),
                              graph_.shape(readers[0]->outputs[0])[1]);
      }
      if (std::ranges::all_of(readers, [&](auto* node) { return convolves(*node, input.value); })) {
        return conv_layout(shape, options_.precision);
      }
    }
    return dense_layout({port_element(graph_, input, options_), shape});
  }

  Layout for_view(const Node& node) const {
    const Layout& input = layouts_[node.inputs[0]];
    const std::optional<Placement> view = apply_view(node.op, {.layout = input});
    return view ? view->layout : dense_layout({input.element, graph_.shape(node.outputs[0])});
  }

  Layout for_result(const Node& node, ValueId output) const {
    const std::vector<Layout> choices = choices_for(node, output);
    const auto suitable = std::ranges::find_if(
        choices, [&](const Layout& layout) { return suits_readers(output, {.layout = layout}); });
    return suitable == choices.end() ? choices.front() : *suitable;
  }

  /// Best first.
  std::vector<Layout> choices_for(const Node& node, ValueId output) const {
    const TensorType stored{element_for(node, output), graph_.shape(output)};
    const int vector = kVectorBytes / size_bytes(stored.element);
    if (std::holds_alternative<op::Conv>(node.op)) {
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

  /// In fp16, what comes after a network's last product stays float32: that is where boxes are
  /// computed, and float16 has steps of 0.5 at 640.
  DataType element_for(const Node& node, ValueId output) const {
    const DataType element = graph_.type(output).element;
    if (element != DataType::kFloat32 || options_.precision != Precision::kFp16) {
      return element;
    }
    const auto needs_float32 = [&](ValueId input) {
      return graph_.type(input).element == DataType::kFloat32 &&
             layouts_[input].element == DataType::kFloat32;
    };
    const bool narrow =
        multiplies_matrices(node.op) || feeds_products_[output] ||
        (only_moves_elements(node.op) && std::ranges::none_of(node.inputs, needs_float32));
    return narrow ? DataType::kFloat16 : DataType::kFloat32;
  }

  /// That of the largest input, so that reads and writes run the same way.
  AxisOrder inherited_order(const Node& node, std::size_t rank) const {
    const Layout* largest = nullptr;
    for (const ValueId input : node.inputs) {
      const Layout& layout = layouts_[input];
      if (graph_.constant(input) == nullptr && layout.shape.size() == rank &&
          (largest == nullptr || element_count(layout.shape) > element_count(largest->shape))) {
        largest = &layout;
      }
    }
    const bool inherits = largest != nullptr && !std::holds_alternative<op::MatMul>(node.op);
    return inherits ? order_of(*largest) : row_major_order(rank);
  }

  bool suits_readers(ValueId value, const Placement& place) const {
    return std::ranges::all_of(readers_[value], [&](const Node* reader) {
      if (is_view(reader->op)) {
        const std::optional<Placement> view = apply_view(reader->op, place);
        return view && suits_readers(reader->outputs[0], *view);
      }
      return !convolves(*reader, value) || conv_can_read(place, conv_element(options_.precision));
    });
  }

  static bool convolves(const Node& node, ValueId value) {
    return std::holds_alternative<op::Conv>(node.op) && node.inputs[0] == value;
  }

  const Graph& graph_;
  const PlanOptions& options_;
  std::vector<std::vector<const Node*>> readers_;
  std::vector<bool> feeds_products_;
  std::vector<Layout> layouts_;
};

}  // namespace

Layout conv_layout(const Shape& shape, Precision precision) {
  const DataType element = conv_element(precision);
  return ordered_layout({element, shape}, channels_last_order(),
                        kVectorBytes / size_bytes(element));
}

std::vector<Layout> natural_layouts(const Graph& graph, const PlanOptions& options) {
  return LayoutChooser(graph, options).choose();
}

bool appends_zero_channels(const Op& op) {
  const auto* pad = std::get_if<op::Pad>(&op);
  return pad != nullptr && pad->fill == 0 && pad->before == Shape(4, 0) &&
         pad->after == Shape{0, pad->after[1], 0, 0};
}

}  // namespace framejet
