#include "compiler/onnx/export_qdq.hpp"

#include <algorithm>
#include <cmath>

#include "base/int8.hpp"
#include "compiler/quant/quantize.hpp"
#include "compiler/quant/scales.hpp"

namespace framejet::onnx {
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

/// A lower bound on each value's elements, or -inf, indexed by ValueId. Bounds start at activations
/// such as ReLU and SiLU, and propagate through sums and data movement.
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

/// The largest |a + b| over weight pairs that x86 sums in 16 bits: one tap, channels 2k and 2k + 1.
float largest_pair(std::span<const float> levels, std::int64_t taps) {
  float largest = 0;
  for (std::int64_t i = 0; i + taps < std::ssize(levels); ++i) {
    largest =
        i / taps % 2 == 0 ? std::max(largest, std::abs(levels[i] + levels[i + taps])) : largest;
  }
  return largest;
}

/// Shrinks int8 weights until pairs of products fit 16 bits. Returns the factor for their scale.
float coarsen_for_16_bits(std::span<float> levels, std::int64_t taps, int largest_input) {
  const float limit = std::floor(32767.F / static_cast<float>(largest_input));
  const float largest = largest_pair(levels, taps);
  if (largest <= limit) {
    return 1;
  }
  const float growth = largest / (limit - 1);  // Minus 1, since rounding adds under 2 to a pair.
  for (float& level : levels) {
    level /= growth;
  }
  round_cancelling_errors(levels, taps);
  return growth;
}

}  // namespace

QdqWriter::QdqWriter(Writer& writer, const Graph& graph, QuantFormat format)
    : writer_(writer),
      graph_(graph),
      format_(format),
      scales_(find_scales(graph)),
      is_pair_(graph.values.size()) {
  const std::vector<double> bounds = find_lower_bounds(graph);
  for (const Node& node : graph.nodes) {
    if (const float scale = result_scale(graph, node); scale > 0) {
      const double depth = std::nearbyint(-bounds[node.outputs[0]] / scale);
      const bool is_low = format == QuantFormat::kUnsignedQdqWithoutVnni && depth < 128;
      zero_points_[scale] = std::max(zero_points_[scale], is_low ? static_cast<int>(depth) : 128);
    }
  }
}

Name QdqWriter::pair_of(Name x, float scale) {
  const int zero_point = zero_points_[scale];
  if (zero_point < 128) {  // Clip, or uint8 would reach above 127 * scale.
    x = writer_.node("Clip", {x, writer_.scalar(-128 * scale, DataType::kFloat32),
                              writer_.scalar(127 * scale, DataType::kFloat32)});
  }
  const Name scale_name = writer_.scalar(scale, DataType::kFloat32);
  const Name zero = format_ == QuantFormat::kQdq ? writer_.scalar(0, DataType::kInt8)
                                                 : writer_.scalar(zero_point, DataType::kUint8);
  return writer_.node("DequantizeLinear",
                      {writer_.node("QuantizeLinear", {x, scale_name, zero}), scale_name, zero});
}

std::optional<Name> QdqWriter::write_pair(const Node& node, const Name& input) {
  const std::optional<float> scale = as_quantize(graph_, node);
  if (!scale || format_ == QuantFormat::kFloatArithmetic) {
    return std::nullopt;
  }
  is_pair_[node.outputs[0]] = true;
  return pair_of(input, *scale);
}

void QdqWriter::mark_operands(const Node& node, std::vector<Name>& inputs) {
  const float input_scale = scales_[node.inputs[0]];
  if (format_ == QuantFormat::kFloatArithmetic || layer_weights(graph_, node) == nullptr ||
      input_scale == 0) {
    return;
  }
  const Tensor weights = weights_by_output(graph_, node);
  std::optional<std::vector<float>> scales = find_weight_scales(weights);
  const bool adds_in_16_bits = format_ == QuantFormat::kUnsignedQdqWithoutVnni;
  // The first layer stays float without VNNI: it is cheap, and too small to survive re-rounding.
  const bool is_first = node.inputs.size() > 2 && graph_.shape(node.inputs[0])[1] <= 4;
  if (!scales || (adds_in_16_bits && is_first)) {
    return;
  }
  const bool is_conv = holds_any<op::Conv>(node.op);
  const std::int64_t channels = std::ssize(*scales);
  const std::int64_t depth = weights.size() / channels;
  Tensor stored({DataType::kInt8, graph_.shape(node.inputs[1])});
  const std::span<std::int8_t> to = stored.values<std::int8_t>();
  std::vector<float> levels(depth);
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    float& scale = (*scales)[channel];
    std::ranges::transform(weights.values<float>().subspan(channel * depth, depth), levels.begin(),
                           [&](float weight) { return quantize_to_int8(weight, scale); });
    if (adds_in_16_bits) {
      scale *=
          coarsen_for_16_bits(levels, depth / weights.shape()[1], 127 + zero_points_[input_scale]);
    }
    for (std::int64_t i = 0; i < depth; ++i) {
      to[is_conv ? channel * depth + i : i * channels + channel] =
          static_cast<std::int8_t>(levels[i]);
    }
  }
  if (format_ == QuantFormat::kQdq && !is_pair_[node.inputs[0]]) {
    inputs[0] = pair_of(inputs[0], input_scale);
  }
  inputs[1] =
      writer_.node("DequantizeLinear",
                   {writer_.constant(stored), writer_.constant(Tensor::of({channels}, *scales)),
                    writer_.constant(Tensor({DataType::kInt8, {channels}}))},
                   {{"axis", is_conv ? 0 : std::ssize(stored.shape()) - 1}});
}

}  // namespace framejet::onnx
