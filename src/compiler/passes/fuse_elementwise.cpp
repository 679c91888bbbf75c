#include <algorithm>

#include "compiler/passes/expression_fuser.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"
#include "compiler/quant/scales.hpp"

namespace framejet {
namespace {

// Larger fusions gain little, and run out of kernel arguments or compile slowly.
constexpr std::size_t kMaxFusedInputs = 8;
constexpr std::size_t kMaxFusedInstructions = 128;

const Expression& expression_of(const Node& node) {
  return std::get<op::Elementwise>(node.op).expression;
}

/// True if `producer` quantises a Conv's result and `reader` has another computed input. They stay
/// unfused: another Conv may absorb `reader`, and this result should then be stored as INT8.
bool quantizes_for_memory(Rewriter& rewriter, const Node& producer, const Node& reader) {
  const Graph& graph = rewriter.graph();
  const auto is_computed = [&](ValueId input) { return graph.constant(input) == nullptr; };
  return result_scale(graph, producer) > 0 &&
         std::ranges::count_if(reader.inputs, is_computed) > 1 &&
         rewriter.private_producer<op::Conv>(producer.inputs[0]);
}

/// Adds an Elementwise node to `fuser`, optionally with the Elementwise nodes that only it reads.
int compose(Rewriter& rewriter, ExpressionFuser& fuser, const Node& node, bool with_producers) {
  const Graph& graph = rewriter.graph();
  std::vector<int> operands;
  for (const ValueId input : node.inputs) {
    const DataType type = graph.type(input).element;
    const std::optional<Node> producer =
        with_producers ? rewriter.private_producer<op::Elementwise>(input) : std::nullopt;
    if (const std::optional<double> number = as_number(graph, input)) {
      operands.push_back(fuser.literal(*number, type));
    } else if (producer && graph.shape(input) == graph.shape(node.outputs[0]) &&
               !quantizes_for_memory(rewriter, *producer, node)) {
      // The shapes must match, or the producer would be recomputed for each broadcast element.
      operands.push_back(compose(rewriter, fuser, *producer, false));
    } else {
      operands.push_back(fuser.input(input, type));
    }
  }
  return fuser.append(expression_of(node), operands);
}

std::optional<ValueId> fuse_chain(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  if (!holds_any<op::Elementwise>(node.op)) {
    return std::nullopt;
  }
  for (const bool with_producers : {true, false}) {
    ExpressionFuser fuser;
    Expression fused = fuser.finish(compose(rewriter, fuser, node, with_producers));
    const std::vector<ValueId>& inputs = fuser.inputs();
    if (inputs == node.inputs || inputs.empty() || inputs.size() > kMaxFusedInputs ||
        fused.size() > kMaxFusedInstructions) {
      continue;
    }
    // Reshape if the result lost leading axes of extent 1 when a constant became a literal.
    const Shape shape = graph.shape(node.outputs[0]);
    const ValueId result = graph.add(node.name, op::Elementwise{std::move(fused)}, inputs);
    return graph.shape(result) == shape ? result
                                        : graph.add(node.name, op::Reshape{shape}, {result});
  }
  return std::nullopt;
}

template <typename Host>
std::optional<ValueId> fuse_into(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  if (!holds_any<op::Elementwise>(node.op)) {
    return std::nullopt;
  }
  for (const ValueId input : node.inputs) {
    std::optional<Node> host = rewriter.private_producer<Host>(input);
    if (!host || !std::get<Host>(host->op).epilogue.empty() ||
        graph.type(input) != graph.type(node.outputs[0])) {
      continue;
    }
    ExpressionFuser fuser;
    fuser.input(input, DataType::kFloat32);  // First, so the host op's result is input 0.
    std::get<Host>(host->op).epilogue = fuser.finish(compose(rewriter, fuser, node, false));
    host->inputs.insert(host->inputs.end(), fuser.inputs().begin() + 1, fuser.inputs().end());
    return graph.add(host->name, host->op, host->inputs);
  }
  return std::nullopt;
}

/// Appends to a Conv's quantising epilogue an Elementwise reader that no other Conv has absorbed.
std::optional<ValueId> extend_quantized_epilogue(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  if (!holds_any<op::Elementwise>(node.op)) {
    return std::nullopt;
  }
  for (const ValueId input : node.inputs) {
    std::optional<Node> host = rewriter.private_producer<op::Conv>(input);
    if (!host || result_scale(graph, *host) == 0 || host->inputs.size() > 3 ||
        graph.type(input) != graph.type(node.outputs[0])) {
      continue;
    }
    Expression& epilogue = std::get<op::Conv>(host->op).epilogue;
    ExpressionFuser fuser;
    const int made = fuser.append(epilogue, std::vector{fuser.input(input, DataType::kFloat32)});
    std::vector<int> operands(node.inputs.size());
    std::ranges::transform(node.inputs, operands.begin(), [&](ValueId operand) {
      return operand == input ? made : fuser.input(operand, graph.type(operand).element);
    });
    epilogue = fuser.finish(fuser.append(expression_of(node), operands));
    host->inputs.insert(host->inputs.end(), fuser.inputs().begin() + 1, fuser.inputs().end());
    return graph.add(host->name, host->op, host->inputs);
  }
  return std::nullopt;
}

}  // namespace

void fuse_elementwise(Graph& graph) {
  // Repeat: fusing a value's two readers into one lets its producer fuse as well.
  while (Rewriter::apply(graph, fuse_chain)) {
  }
}

void fuse_epilogues(Graph& graph) {
  Rewriter::apply(graph, fuse_into<op::Conv>);
  Rewriter::apply(graph, extend_quantized_epilogue);
  Rewriter::apply(graph, fuse_into<op::Normalize>);
}

}  // namespace framejet
