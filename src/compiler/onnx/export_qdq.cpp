#include "compiler/onnx/export_qdq.hpp"

#include "base/int8.hpp"
#include "compiler/quant/lower_bounds.hpp"
#include "compiler/quant/quantize.hpp"
#include "compiler/quant/scales.hpp"

namespace framejet::onnx {
namespace {

/// Of the weights for an even input channel and the next.
float largest_pair(std::span<const float> counts, std::int64_t taps) {
  float largest = 0;
  for (std::int64_t i = 0; i + taps < std::ssize(counts); ++i) {
    largest =
        i / taps % 2 == 0 ? std::max(largest, std::abs(counts[i] + counts[i + taps])) : largest;
  }
  return largest;
}

/// Returns by how much the step has grown.
float coarsen_for_16_bits(std::span<float> counts, std::int64_t taps, int largest_input) {
  const float limit = std::floor(32767.F / static_cast<float>(largest_input));
  const float largest = largest_pair(counts, taps);
  if (largest <= limit) {
    return 1;
  }
  const float growth = largest / (limit - 1);  // Rounding adds less than 2.
  for (float& count : counts) {
    count /= growth;
  }
  round_cancelling_errors(counts, taps);
  return growth;
}

}  // namespace

QdqWriter::QdqWriter(Writer& writer, const Graph& graph, QuantFormat grids)
    : writer_(writer),
      graph_(graph),
      grids_(grids),
      steps_(find_scales(graph)),
      is_pair_(graph.values.size()) {
  const std::vector<double> bounds = find_lower_bounds(graph);
  for (const Node& node : graph.nodes) {
    if (const float step = result_scale(graph, node); step > 0) {
      const double depth = std::nearbyint(-bounds[node.outputs[0]] / step);
      const bool is_low = grids == QuantFormat::kUnsignedQdqWithoutVnni && depth < 128;
      zero_points_[step] = std::max(zero_points_[step], is_low ? static_cast<int>(depth) : 128);
    }
  }
}

Name QdqWriter::pair_of(Name x, float step) {
  const int zero_point = zero_points_[step];
  if (zero_point < 128) {  // Then uint8 reaches past the last step.
    x = writer_.node("Clip", {x, writer_.scalar(-128 * step, DataType::kFloat32),
                              writer_.scalar(127 * step, DataType::kFloat32)});
  }
  const Name scale = writer_.scalar(step, DataType::kFloat32);
  const Name zero = grids_ == QuantFormat::kQdq ? writer_.scalar(0, DataType::kInt8)
                                                : writer_.scalar(zero_point, DataType::kUint8);
  return writer_.node("DequantizeLinear",
                      {writer_.node("QuantizeLinear", {x, scale, zero}), scale, zero});
}

std::optional<Name> QdqWriter::write_pair(const Node& node, const Name& input) {
  const std::optional<float> step = as_quantize(graph_, node);
  if (!step || grids_ == QuantFormat::kFloatArithmetic) {
    return std::nullopt;
  }
  is_pair_[node.outputs[0]] = true;
  return pair_of(input, *step);
}

void QdqWriter::mark_operands(const Node& node, std::vector<Name>& inputs) {
  const float input_step = steps_[node.inputs[0]];
  if (grids_ == QuantFormat::kFloatArithmetic || layer_weights(graph_, node) == nullptr ||
      input_step == 0) {
    return;
  }
  const Tensor weights = weights_by_output(graph_, node);
  std::optional<std::vector<float>> steps = find_weight_scales(weights);
  const bool adds_in_16_bits = grids_ == QuantFormat::kUnsignedQdqWithoutVnni;
  // A first layer costs little in float, and has too few weights to round them twice.
  const bool is_first = node.inputs.size() > 2 && graph_.shape(node.inputs[0])[1] <= 4;
  if (!steps || (adds_in_16_bits && is_first)) {
    return;
  }
  const bool is_conv = std::holds_alternative<op::Conv>(node.op);
  const std::int64_t channels = std::ssize(*steps);
  const std::int64_t depth = weights.size() / channels;
  Tensor stored({DataType::kInt8, graph_.shape(node.inputs[1])});
  const std::span<std::int8_t> to = stored.values<std::int8_t>();
  std::vector<float> counts(depth);
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    float& step = (*steps)[channel];
    std::ranges::transform(weights.values<float>().subspan(channel * depth, depth), counts.begin(),
                           [&](float weight) { return quantize_to_int8(weight, step); });
    if (adds_in_16_bits) {
      step *=
          coarsen_for_16_bits(counts, depth / weights.shape()[1], 127 + zero_points_[input_step]);
    }
    for (std::int64_t i = 0; i < depth; ++i) {
      to[is_conv ? channel * depth + i : i * channels + channel] =
          static_cast<std::int8_t>(counts[i]);
    }
  }
  if (grids_ == QuantFormat::kQdq && !is_pair_[node.inputs[0]]) {
    inputs[0] = pair_of(inputs[0], input_step);
  }
  inputs[1] =
      writer_.node("DequantizeLinear",
                   {writer_.constant(stored), writer_.constant(Tensor::of({channels}, *steps)),
                    writer_.constant(Tensor({DataType::kInt8, {channels}}))},
                   {{"axis", is_conv ? 0 : std::ssize(stored.shape()) - 1}});
}

}  // namespace framejet::onnx
