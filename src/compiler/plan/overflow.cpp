#include "compiler/plan/overflow.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/ir/live_tensors.hpp"
#include "compiler/ir/reference.hpp"

namespace framejet {
namespace {

/// Tensors that reach this, 1/8 of float16's range, become float32: later images may overflow them.
constexpr float kLargeMagnitude = 8192;

/// True if an inf or NaN operand always gives an inf or NaN result. ReLU counts: it propagates NaN,
/// and 0 is the correct result for a value below -65504.
bool passes_on_overflow(const Instruction& instruction, int operand) {
  using enum Function;
  constexpr Function kUnbounded[] = {kNeg,  kAbs,  kSqrt,     kAdd,       kSub,       kMul,
                                     kRelu, kSilu, kGeluTanh, kHardSwish, kLeakyRelu, kGelu};
  return std::ranges::count(kUnbounded, instruction.function) > 0 ||
         (instruction.function == kDiv && operand == 0) ||
         (instruction.function == kCast && is_float(instruction.type));
}

bool passes_on_overflow(const Expression& expression, int input) {
  // For each instruction, whether an overflow in the input is certain to show in its result.
  std::vector<bool> shows;
  for (const Instruction& instruction : expression) {
    bool is_reached = instruction.function == Function::kInput && instruction.operands[0] == input;
    for (int i = 0; i < operand_count(instruction.function); ++i) {
      is_reached |= shows[instruction.operands[i]] && passes_on_overflow(instruction, i);
    }
    shows.push_back(is_reached);
  }
  return shows.empty() || shows.back();
}

bool passes_on_overflow(const Graph& graph, const Node& node, int input) {
  if (const auto* conv = std::get_if<op::Conv>(&node.op)) {
    // With few outputs in a group, all of an input's weights may be negative, and ReLU hides -inf.
    constexpr std::int64_t kMinGroupOutputs = 16;
    const bool may_hide =
        graph.shape(node.inputs[1])[0] / conv->groups < kMinGroupOutputs &&
        std::ranges::count(conv->epilogue, Function::kRelu, &Instruction::function) > 0;
    return input == 0 ? !may_hide && passes_on_overflow(conv->epilogue, 0)
                      : passes_on_overflow(conv->epilogue, input - 2);
  }
  if (const auto* norm = std::get_if<op::Normalize>(&node.op)) {
    return passes_on_overflow(norm->epilogue, input);
  }
  if (const auto* elementwise = std::get_if<op::Elementwise>(&node.op)) {
    return passes_on_overflow(elementwise->expression, input);
  }
  if (const auto* reduce = std::get_if<op::Reduce>(&node.op)) {
    return reduce->kind == op::Reduce::Kind::kSum || reduce->kind == op::Reduce::Kind::kMean;
  }
  return holds_any<op::Reshape, op::Transpose, op::Slice, op::Expand, op::Concat, op::Pad,
                   op::Resize>(node.op);
}

/// True for a Conv whose epilogue ends in a clip well inside float16's range, such as ReLU6.
bool is_clipped_conv(const Node& node) {
  const auto* conv = std::get_if<op::Conv>(&node.op);
  if (conv == nullptr || conv->epilogue.empty()) {
    return false;
  }
  const Expression& code = conv->epilogue;
  const auto is_bound = [&](const Instruction& instruction, Function function) {
    const Instruction& bound = code[instruction.operands[1]];
    return instruction.function == function && bound.function == Function::kLiteral &&
           std::abs(bound.literal) < kLargeMagnitude;
  };
  return is_bound(code.back(), Function::kMin) &&
         is_bound(code[code.back().operands[0]], Function::kMax);
}

float magnitude_of(const Tensor& tensor) {
  float largest = 0;
  for (const float value : tensor.values<float>()) {
    largest = std::isnan(value) ? INFINITY : std::max(largest, std::abs(value));
  }
  return largest;
}

bool is_copy(const Node& node) {
  const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
  return elementwise != nullptr && elementwise->expression.back().function == Function::kInput;
}

}  // namespace

void place_overflow_checks(Plan& plan) {
  const Graph& graph = plan.graph;
  std::vector<Step*> steps(graph.nodes.size());
  for (Step& step : plan.steps) {
    steps[step.node] = &step;
  }
  // For each value, whether an overflow in it could affect an output without passing a check.
  std::vector<bool> escapes(graph.values.size());
  for (const Port& output : graph.outputs) {
    escapes[output.value] = true;
  }
  for (auto index = std::ssize(graph.nodes) - 1; index >= 0; --index) {
    const Node& node = graph.nodes[index];
    const Placement& place = plan.placements[node.outputs[0]];
    bool result_escapes = escapes[node.outputs[0]];
    // Model outputs are not checked: one that is declared as float16 may be infinite.
    if (result_escapes && steps[index] != nullptr && place.layout.element == DataType::kFloat16 &&
        !plan.buffers[place.buffer].is_port && !holds_any<op::Custom>(node.op) &&
        !is_clipped_conv(node)) {
      steps[index]->checks_overflow = true;
      // Other kinds of step may be skipped (see LazyHead), so their inputs need checks too.
      result_escapes =
          !holds_any<op::Conv, op::Attention, op::MatMul, op::Normalize, op::Reduce>(node.op);
    }
    for (int input = 0; input < std::ssize(node.inputs); ++input) {
      if (result_escapes || !passes_on_overflow(graph, node, input)) {
        escapes[node.inputs[input]] = true;
      }
    }
  }
}

std::vector<LargeTensor> find_large_tensors(const Plan& plan, std::span<const Tensor> inputs) {
  const Graph& graph = plan.graph;
  std::vector<LargeTensor> large;
  const auto measure = [&](ValueId value, const Tensor& tensor, ValueId source,
                           const std::string& layer) {
    if (plan.placements[value].layout.element == DataType::kFloat16) {
      if (const float magnitude = magnitude_of(tensor); magnitude >= kLargeMagnitude) {
        large.push_back({source, layer, magnitude});
      }
    }
  };

  const std::vector<Tensor> given = conform_inputs(graph, inputs);
  for (std::size_t i = 0; i < given.size(); ++i) {
    measure(graph.inputs[i].value, given[i], graph.inputs[i].value, graph.inputs[i].name);
  }
  LiveTensors tensors(graph, given);
  for (const Node& node : graph.nodes) {
    const std::vector<Tensor> results = reference::evaluate(node.op, tensors.take_operands(node));
    // Copies exist only in this plan, so report a copy's source as the value to widen.
    measure(node.outputs[0], results[0], is_copy(node) ? node.inputs[0] : node.outputs[0],
            node.name);
    tensors.keep_results(node, results);
  }
  return large;
}

}  // namespace framejet
