// Window attention reorders its tokens with rolls, reshapes and transposes, applies linear layers
// and attention, and restores the order. A linear layer treats all tokens alike, so only the
// attention needs the new order. It can look its tokens up in a table, and no token is moved.
//
// A token is a row: all the elements along a tensor's last axis.

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "compiler/ir/placement.hpp"
#include "compiler/ir/reference.hpp"
#include "compiler/passes/passes.hpp"

namespace framejet {
namespace {

/// Says that a tensor consists of rows of `source`.
struct MovedRows {
  ValueId source = 0;
  Tensor numbers;  ///< Each row's number in `source`. Its last axis has extent 1.
};

Shape one_column(Shape shape) {
  shape.back() = 1;
  return shape;
}

class WindowFolder {
 public:
  explicit WindowFolder(Graph& graph)
      : graph_(graph), producers_(graph.values.size()), readers_(graph.values.size()) {
    for (Node& node : graph.nodes) {
      producers_[node.outputs[0]] = &node;
      for (const ValueId input : node.inputs) {
        readers_[input].push_back(&node);
      }
      follow_rows(node);
    }
    for (const Port& output : graph.outputs) {
      readers_[output.value].push_back(nullptr);
    }
  }

  /// Folds the windows whose order `restored` undoes, and returns whether there were any. After
  /// that, this object's knowledge of the graph is out of date.
  bool fold(ValueId restored) {
    const std::optional<std::vector<int>> restoring = order_of(restored);
    if (!restoring) {
      return false;
    }
    between_.clear();
    add_moves(restored);
    Node* attention = attention_before(skip_linear_layers(moved_.at(restored).source));
    if (attention == nullptr) {
      return false;
    }
    const std::vector<int> tokens = inverse_order(*restoring);
    std::set<ValueId> windows;
    for (const ValueId operand : std::span(attention->inputs).first(3)) {
      const std::optional<ValueId> rows = rows_before(operand, *attention);
      if (!rows || order_of(*windows.insert(skip_linear_layers(*rows)).first) != tokens) {
        return false;
      }
    }
    between_.insert(attention->outputs[0]);
    between_.insert(windows.begin(), windows.end());
    if (!has_only_own_readers(restored, *attention)) {
      return false;
    }
    std::get<op::Attention>(attention->op).tokens = tokens;
    std::ranges::for_each(windows, [&](ValueId value) { leave_in_order(value); });
    leave_in_order(restored);
    return true;
  }

 private:
  /// The node's operator for tensors of one column, if all it does is to move whole rows.
  std::optional<Op> as_row_move(const Node& node) const {
    const Shape& input = graph_.shape(node.inputs[0]);
    const Shape& result = graph_.shape(node.outputs[0]);
    if (input.empty() || result.empty() || input.back() != result.back()) {
      return std::nullopt;
    }
    const int last = static_cast<int>(input.size()) - 1;
    const bool keeps_rows =
        std::visit(Overloaded{[&](const op::Transpose& op) { return op.order.back() == last; },
                              [&](const op::Slice& op) { return op.axis != last; },
                              [&](const op::Concat& op) { return op.axis != last; },
                              [](const auto&) { return false; }},
                   node.op);
    return holds_any<op::Reshape>(node.op) ? std::optional<Op>(op::Reshape{one_column(result)})
           : keeps_rows                    ? std::optional(node.op)
                                           : std::nullopt;
  }

  MovedRows rows_of(ValueId value) const {
    if (const auto known = moved_.find(value); known != moved_.end()) {
      return known->second;
    }
    const Shape shape = one_column(graph_.shape(value));
    return {value, Tensor::of(shape, identity_order(element_count(shape)))};
  }

  void follow_rows(const Node& node) {
    const std::optional<Op> move = as_row_move(node);
    if (!move) {
      return;
    }
    std::set<ValueId> sources;
    std::vector<Tensor> numbers;
    for (const ValueId input : node.inputs) {
      MovedRows rows = rows_of(input);
      sources.insert(rows.source);
      numbers.push_back(std::move(rows.numbers));
    }
    if (sources.size() == 1) {
      moved_[node.outputs[0]] = {*sources.begin(), reference::evaluate(*move, numbers)[0]};
    }
  }

  /// The rows' numbers, if `value` has each row of another tensor once, in a different order.
  std::optional<std::vector<int>> order_of(ValueId value) const {
    const auto rows = moved_.find(value);
    if (rows == moved_.end()) {
      return std::nullopt;
    }
    const std::span<const int> numbers = rows->second.numbers.values<int>();
    std::vector<int> sorted(numbers.begin(), numbers.end());
    std::ranges::sort(sorted);
    const Shape source = one_column(graph_.shape(rows->second.source));
    return sorted == identity_order(element_count(source)) && !std::ranges::is_sorted(numbers)
               ? std::optional(std::vector(numbers.begin(), numbers.end()))
               : std::nullopt;
  }

  /// The only computed input of a node that does the same to each row, and keeps their order.
  std::optional<ValueId> input_of_linear(const Node& node) const {
    std::vector<ValueId> computed;
    bool is_alike = true;
    for (const ValueId input : node.inputs) {
      const Shape& shape = graph_.shape(input);
      if (graph_.constant(input) == nullptr) {
        computed.push_back(input);
      } else if (!shape.empty()) {
        const std::int64_t rows = holds_any<op::MatMul>(node.op) ? shape.end()[-2] : 1;
        is_alike &= element_count(shape) == rows * shape.back();
      }
    }
    const bool is_linear = holds_any<op::Elementwise>(node.op) ||
                           (holds_any<op::MatMul>(node.op) && computed[0] == node.inputs[0]) ||
                           (holds_any<op::Reshape>(node.op) && moved_.contains(node.outputs[0]));
    return is_linear && is_alike && computed.size() == 1 ? std::optional(computed[0])
                                                         : std::nullopt;
  }

  /// Goes back from `value` over linear layers, as far as reordered rows or anything else.
  ValueId skip_linear_layers(ValueId value) {
    while (producers_[value] != nullptr && !order_of(value)) {
      const std::optional<ValueId> input = input_of_linear(*producers_[value]);
      if (!input) {
        break;
      }
      between_.insert(std::exchange(value, *input));
    }
    return value;
  }

  /// Whether `heads`, a view of the dense `rows`, has row i as its i-th token.
  bool has_rows_as_tokens(const std::optional<Placement>& heads, ValueId rows) const {
    if (!heads || heads->layout.shape.size() != 4 || graph_.shape(rows).empty()) {
      return false;
    }
    const Shape& shape = heads->layout.shape;
    const Strides& strides = heads->layout.strides;
    const std::int64_t pitch = graph_.shape(rows).back();
    return shape[0] * shape[2] * pitch == element_count(graph_.shape(rows)) &&
           (shape[0] == 1 || strides[0] == shape[2] * pitch) && strides[2] == pitch &&
           strides[1] >= 0 && strides[3] >= 0 &&
           heads->offset + (shape[1] - 1) * strides[1] + (shape[3] - 1) * strides[3] < pitch;
  }

  /// The views that lead to `value`, last first. `value` becomes the tensor that they show.
  std::vector<const Node*> skip_views(ValueId& value) {
    std::vector<const Node*> views;
    while (producers_[value] != nullptr && is_view(producers_[value]->op)) {
      between_.insert(value);
      value = views.emplace_back(producers_[value])->inputs[0];
    }
    return views;
  }

  /// The attention whose heads are merged into `rows`.
  Node* attention_before(ValueId rows) {
    std::optional<Placement> heads = Placement{.layout = dense_layout(graph_.type(rows))};
    ValueId result = rows;
    for (const Node* view : skip_views(result)) {
      heads = heads ? undo_view(view->op, graph_.shape(view->inputs[0]), *heads) : std::nullopt;
    }
    Node* node = producers_[result];
    const auto* attention = node != nullptr ? std::get_if<op::Attention>(&node->op) : nullptr;
    return attention != nullptr && attention->tokens.empty() && has_rows_as_tokens(heads, rows)
               ? node
               : nullptr;
  }

  /// The tensor whose rows are split into the heads of `operand`.
  std::optional<ValueId> rows_before(ValueId operand, const Node& attention) {
    ValueId rows = operand;
    const std::vector<const Node*> views = skip_views(rows);
    std::optional<Placement> heads = Placement{.layout = dense_layout(graph_.type(rows))};
    for (auto view = views.rbegin(); view != views.rend() && heads; ++view) {
      heads = apply_view((*view)->op, *heads);
    }
    const bool has_same_windows = graph_.shape(operand)[0] == graph_.shape(attention.outputs[0])[0];
    return has_same_windows && has_rows_as_tokens(heads, rows) && !order_of(rows)
               ? std::optional(rows)
               : std::nullopt;
  }

  void add_moves(ValueId value) {
    if (moved_.contains(value) && between_.insert(value).second) {
      std::ranges::for_each(producers_[value]->inputs, [&](ValueId input) { add_moves(input); });
    }
  }

  /// Whether nothing else would notice that the tensors in between have changed their order.
  bool has_only_own_readers(ValueId restored, const Node& attention) const {
    const auto is_own = [&](const Node* reader) {
      return reader != nullptr && between_.contains(reader->outputs[0]);
    };
    const bool is_bias = attention.inputs.size() > 3 && between_.contains(attention.inputs[3]);
    return !is_bias && std::ranges::all_of(between_, [&](ValueId value) {
      return value == restored || std::ranges::all_of(readers_[value], is_own);
    });
  }

  void leave_in_order(ValueId value) {
    producers_[value]->op = op::Reshape{graph_.shape(value)};
    producers_[value]->inputs = {moved_.at(value).source};
  }

  Graph& graph_;
  std::vector<Node*> producers_;
  std::vector<std::vector<const Node*>> readers_;  ///< Null stands for a model's output.
  std::map<ValueId, MovedRows> moved_;
  std::set<ValueId> between_;  ///< The tensors from the windows to the restored order.
};

}  // namespace

void fold_windows(Graph& graph) {
  if (std::ranges::none_of(graph.nodes,
                           [](const Node& node) { return holds_any<op::Attention>(node.op); })) {
    return;
  }
  for (bool has_folded = true; has_folded; remove_dead_nodes(graph)) {
    WindowFolder folder(graph);
    has_folded = std::ranges::any_of(
        graph.nodes, [&](const Node& node) { return folder.fold(node.outputs[0]); });
  }
}

}  // namespace framejet
