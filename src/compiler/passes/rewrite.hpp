#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/ir/builder.hpp"

namespace framejet {

/// The function of an Elementwise that is just `function(input 0, input 1...)`, on floats.
std::optional<Function> sole_function(const Node& node);
/// The value of a constant with one element, if a double holds it exactly.
std::optional<double> as_number(const Graph& graph, ValueId value);

struct WithNumber {
  ValueId value = 0;
  double number = 0;
};

/// Rebuilds a graph node by node. To fuse two nodes, a rule adds one that does the work of both in
/// the place of the second; the first then has no readers and is dropped.
class Rewriter {
 public:
  /// Adds nodes and returns the value that replaces the node's output, or keeps the node.
  using Rule = std::function<std::optional<ValueId>(Rewriter&, const Node&)>;

  /// Offers every node with one output to `rule`, in order. Returns whether it replaced any.
  static bool apply(Graph& graph, const Rule& rule);

  Graph& graph() { return graph_; }
  /// Its nodes get `name`.
  Builder builder(const std::string& name);

  /// A copy of the node that makes `value`, if it is one of `Ops`.
  template <typename... Ops>
  std::optional<Node> producer(ValueId value) {
    const Node* node = find_producer(value);
    if (node != nullptr && (std::holds_alternative<Ops>(node->op) || ...)) {
      return *node;
    }
    return std::nullopt;
  }

  /// The same, but only if a single node reads `value` and it is no output: it can be fused away.
  template <typename... Ops>
  std::optional<Node> private_producer(ValueId value) {
    return readers(value) == 1 ? producer<Ops...>(value) : std::nullopt;
  }

  /// The operands, if `value` is just `function` of them.
  std::optional<std::vector<ValueId>> operands_of(ValueId value, Function function);
  /// The same, for `function(x, number)`, where x has the result's shape. The number may come first
  /// in a sum or a product.
  std::optional<WithNumber> with_number(ValueId value, Function function);

 private:
  explicit Rewriter(Graph& graph);

  const Node* find_producer(ValueId value);
  int& readers(ValueId value);

  Graph& graph_;
  std::vector<int> readers_;    ///< By value. It may overcount, but never undercounts.
  std::vector<int> producers_;  ///< By value: a position in the new nodes, or -1.
  std::size_t indexed_nodes_ = 0;
};

/// `shape` with extents of 1 in front, up to `rank`.
Shape with_rank(Shape shape, std::size_t rank);
/// The order that undoes a Transpose by `order`.
std::vector<int> inverse_order(const std::vector<int>& order);

}  // namespace framejet
