#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/ir/builder.hpp"

namespace framejet {

/// The function, if the node is an Elementwise that only applies it to its float inputs in order.
std::optional<Function> sole_function(const Node& node);
/// The value of a constant with one element, if a double holds it exactly.
std::optional<double> as_number(const Graph& graph, ValueId value);

struct WithNumber {
  ValueId value = 0;
  double number = 0;
};

/// Rebuilds a graph node by node with a rewrite rule. To fuse two nodes, a rule replaces the second
/// with a node that does both; the first then has no readers, and is removed.
class Rewriter {
 public:
  /// Adds nodes and returns the value that replaces the node's output, or nullopt to keep the node.
  using Rule = std::function<std::optional<ValueId>(Rewriter&, const Node&)>;

  /// Applies `rule` to each single-output node, in order. Returns whether anything was replaced.
  static bool apply(Graph& graph, const Rule& rule);

  Graph& graph() { return graph_; }
  Builder builder(const std::string& name) { return Builder(graph_, name); }

  /// A copy of the node that produces `value`, if its operator is one of `Ops`.
  template <typename... Ops>
  std::optional<Node> producer(ValueId value) {
    const Node* node = find_producer(value);
    if (node != nullptr && (std::holds_alternative<Ops>(node->op) || ...)) {
      return *node;
    }
    return std::nullopt;
  }

  /// Like producer(), but only if `value` has one reader and is no output, so it can be fused away.
  template <typename... Ops>
  std::optional<Node> private_producer(ValueId value) {
    return readers(value) == 1 ? producer<Ops...>(value) : std::nullopt;
  }

  /// Matches `value` as `function(operands...)`, and returns the operands.
  std::optional<std::vector<ValueId>> operands_of(ValueId value, Function function);
  /// Matches `value` as `function(x, number)`, where x has the result's shape. Add and Mul commute.
  std::optional<WithNumber> with_number(ValueId value, Function function);

 private:
  explicit Rewriter(Graph& graph);

  const Node* find_producer(ValueId value);
  int& readers(ValueId value);

  Graph& graph_;
  std::vector<int> readers_;    ///< Each value's reader count. It may be too high, never too low.
  std::vector<int> producers_;  ///< Each value's producer, as an index into the new nodes, or -1.
  std::size_t indexed_nodes_ = 0;
};

/// Prepends extents of 1 until `shape` has rank `rank`.
Shape with_rank(Shape shape, std::size_t rank);
/// Reshapes `x` to the NCHW `shape`, keeping the elements' channels-last order.
ValueId regrouped(Builder& builder, ValueId x, const Shape& shape);

}  // namespace framejet
