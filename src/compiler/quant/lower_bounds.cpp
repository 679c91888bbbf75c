#include "compiler/quant/lower_bounds.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/quant/scales.hpp"

namespace framejet {
namespace {

constexpr double kMinSilu = -0.2785;

double function_bound(Function function, double a, double b) {
  switch (function) {
    case Function::kRelu:
    case Function::kSigmoid:
      return 0;
    case Function::kSilu:
      return kMinSilu;
    case Function::kHardSwish:
      return -0.375;
    case Function::kGelu:
    case Function::kGeluTanh:
      return -0.171;
    case Function::kAdd:
      return a + b;
    case Function::kMul:
      return a >= 0 && b >= 0 ? 0 : -INFINITY;
    case Function::kMax:
      return std::max(a, b);
    case Function::kMin:
      return std::min(a, b);
    default:
      return -INFINITY;
  }
}

double expression_bound(const Expression& expression, std::span<const ValueId> inputs,
                        std::span<const double> bounds) {
  std::vector<double> made;
  for (const Instruction& instruction : expression) {
    const auto [a, b, c] = instruction.operands;
    made.push_back(instruction.function == Function::kInput ? bounds[inputs[a]]
                   : instruction.function == Function::kLiteral
                       ? instruction.literal
                       : function_bound(instruction.function, made[a], made[b]));
  }
  return made.back();
}

bool is_just(const Node& node, Function function) {
  const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
  const std::vector floats(operand_count(function), DataType::kFloat32);
  return elementwise != nullptr &&
         elementwise->expression == make_expression(function, floats, DataType::kFloat32);
}

}  // namespace

std::vector<double> find_lower_bounds(const Graph& graph) {
  std::vector<double> bounds(graph.values.size(), -INFINITY);
  for (ValueId value = 0; value < std::ssize(bounds); ++value) {
    const Tensor* constant = graph.constant(value);
    if (constant != nullptr && constant->size() == 1 && is_float(constant->element())) {
      bounds[value] = constant->values<float>()[0];
    }
  }
  std::vector<ValueId> sigmoid_of(graph.values.size(), -1);
  for (const Node& node : graph.nodes) {
    double& bound = bounds[node.outputs[0]];
    const ValueId first = node.inputs.front();
    const ValueId last = node.inputs.back();
    sigmoid_of[node.outputs[0]] = is_just(node, Function::kSigmoid) ? first : -1;
    if (const std::optional<float> scale = as_quantize(graph, node)) {
      bound = std::min(std::nearbyint(bounds[first] / *scale), 0.0) * *scale;
    } else if (is_just(node, Function::kMul) &&
               (sigmoid_of[first] == last || sigmoid_of[last] == first)) {
      bound = kMinSilu;
    } else if (const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
               elementwise != nullptr && is_float(graph.type(node.outputs[0]).element)) {
      bound = expression_bound(elementwise->expression, node.inputs, bounds);
    } else if (preserves_scale(node.op)) {
      bound = 0;
      for (const ValueId input : node.inputs) {
        bound = std::min(bound, bounds[input]);
      }
    }
  }
  return bounds;
}

}  // namespace framejet
