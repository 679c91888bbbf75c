#include "compiler/passes/rewrite.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace framejet {

std::optional<Function> sole_function(const Node& node) {
  const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
  if (elementwise == nullptr || elementwise->expression.size() != node.inputs.size() + 1 ||
      elementwise->expression.end()[-2].type != DataType::kFloat32) {
    return std::nullopt;
  }
  const Instruction& last = elementwise->expression.back();
  bool is_sole = operand_count(last.function) == std::ssize(node.inputs);
  for (int i = 0; is_sole && i < std::ssize(node.inputs); ++i) {
    const Instruction& operand = elementwise->expression[last.operands[i]];
    is_sole = operand.function == Function::kInput && operand.operands[0] == i;
  }
  return is_sole ? std::optional(last.function) : std::nullopt;
}

std::optional<double> as_number(const Graph& graph, ValueId value) {
  const Tensor* constant = graph.constant(value);
  if (constant == nullptr || constant->size() != 1) {
    return std::nullopt;
  }
  if (constant->element() == DataType::kFloat32) {
    return constant->values<float>()[0];
  }
  const auto number =
      static_cast<double>(constant->cast(DataType::kInt64).values<std::int64_t>()[0]);
  return std::abs(number) < 0x1p53 ? std::optional(number) : std::nullopt;
}

Rewriter::Rewriter(Graph& graph) : graph_(graph) {
  for (const Node& node : graph.nodes) {
    for (auto input = node.inputs.begin(); input != node.inputs.end(); ++input) {
      if (std::find(node.inputs.begin(), input, *input) == input) {
        ++readers(*input);
      }
    }
  }
  for (const Port& output : graph.outputs) {
    ++readers(output.value);
  }
}

bool Rewriter::apply(Graph& graph, const Rule& rule) {
  Rewriter rewriter(graph);
  std::vector<ValueId> replacements = identity_order(graph.values.size());

  bool changed = false;
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (ValueId& input : node.inputs) {
      input = replacements[input];
    }
    const std::optional<ValueId> replacement =
        node.outputs.size() == 1 ? rule(rewriter, node) : std::nullopt;
    if (!replacement) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    const int inherited_readers = rewriter.readers(node.outputs[0]);
    rewriter.readers(*replacement) += inherited_readers;
    replacements[node.outputs[0]] = *replacement;
    changed = true;
  }
  for (Port& output : graph.outputs) {
    output.value = replacements[output.value];
  }
  remove_dead_nodes(graph);
  return changed;
}

std::optional<std::vector<ValueId>> Rewriter::operands_of(ValueId value, Function function) {
  const Node* node = find_producer(value);
  return node != nullptr && sole_function(*node) == function ? std::optional(node->inputs)
                                                             : std::nullopt;
}

std::optional<WithNumber> Rewriter::with_number(ValueId value, Function function) {
  const std::optional<std::vector<ValueId>> operands = operands_of(value, function);
  const int sides = function == Function::kAdd || function == Function::kMul ? 2 : 1;
  for (int side = 0; operands && side < sides; ++side) {
    const std::optional<double> number = as_number(graph_, (*operands)[1 - side]);
    if (number && graph_.shape((*operands)[side]) == graph_.shape(value)) {
      return WithNumber{(*operands)[side], *number};
    }
  }
  return std::nullopt;
}

const Node* Rewriter::find_producer(ValueId value) {
  producers_.resize(graph_.values.size(), -1);
  for (; indexed_nodes_ < graph_.nodes.size(); ++indexed_nodes_) {
    for (const ValueId output : graph_.nodes[indexed_nodes_].outputs) {
      producers_[output] = static_cast<int>(indexed_nodes_);
    }
  }
  return producers_[value] < 0 ? nullptr : &graph_.nodes[producers_[value]];
}

int& Rewriter::readers(ValueId value) {
  readers_.resize(graph_.values.size());
  return readers_[value];
}

Shape with_rank(Shape shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

ValueId regrouped(Builder& builder, ValueId x, const Shape& shape) {
  const ValueId pixels = builder.transpose(x, {0, 2, 3, 1});
  return builder.transpose(builder.reshape(pixels, {shape[0], shape[2], shape[3], shape[1]}),
                           {0, 3, 1, 2});
}

}  // namespace framejet
