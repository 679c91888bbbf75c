#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/dispatch.hpp"
#include "inference/describe_model.hpp"

namespace framejet {
namespace {

/// `gain * pixel + bias`, for each channel. A constant has a gain of 0.
struct AffineMap {
  std::array<double, 3> gain{};
  std::array<double, 3> bias{};
  double last_divisor = 1;
  /// The tensor is quantised with the scale `last_divisor`. `gain` and `bias` describe its
  /// dequantised values.
  bool is_quantized = false;

  bool is_constant() const { return gain == std::array<double, 3>{}; }
};

using MaybeAffine = std::optional<AffineMap>;

/// Empty unless the constant is a scalar or has one value for each channel.
MaybeAffine constant_map(const Tensor& constant) {
  if (constant.size() != 1 && constant.size() != 3) {
    return std::nullopt;
  }
  const Tensor floats = constant.cast(DataType::kFloat32);
  AffineMap map;
  for (std::size_t i = 0; i < map.bias.size(); ++i) {
    map.bias[i] = floats.values<float>()[i % constant.size()];
  }
  return map;
}

MaybeAffine apply_to_maps(Function function, AffineMap a, AffineMap b) {
  using enum Function;
  if (function == kCast || function == kQuantize) {
    return a;
  }
  if (a.is_quantized) {  // Zero points are ignored until dequantisation multiplies by the scale.
    a.is_quantized = function != kMul || b.bias[0] != a.last_divisor;
    return a;
  }
  if (function == kRound) {  // QuantizeLinear has just divided by its scale.
    function = kMul;
    b = {.bias = {a.last_divisor, a.last_divisor, a.last_divisor}};
    a.is_quantized = true;
  } else {
    a.last_divisor = function == kDiv ? b.bias[0] : 1;
  }
  if (function == kMul && a.is_constant()) {
    std::swap(a, b);
  }
  const bool adds = function == kAdd || function == kSub;
  if (!adds && !((function == kMul || function == kDiv) && b.is_constant())) {
    return std::nullopt;
  }
  for (std::size_t i = 0; i < a.gain.size(); ++i) {
    const double sign = function == kSub ? -1 : 1;
    const double factor = function == kDiv ? 1 / b.bias[i] : b.bias[i];
    a.gain[i] = adds ? a.gain[i] + sign * b.gain[i] : a.gain[i] * factor;
    a.bias[i] = adds ? a.bias[i] + sign * b.bias[i] : a.bias[i] * factor;
  }
  return a;
}

MaybeAffine map_of_expression(const Expression& expression, std::span<const AffineMap> inputs) {
  std::vector<AffineMap> maps;
  for (const Instruction& instruction : expression) {
    const int operands = operand_count(instruction.function);
    const double literal = instruction.literal;
    MaybeAffine map = AffineMap{.bias = {literal, literal, literal}};
    if (instruction.function == Function::kInput) {
      map = inputs[instruction.operands[0]];
    } else if (operands > 0) {
      map = apply_to_maps(instruction.function, maps[instruction.operands[0]],
                          maps[instruction.operands[operands - 1]]);
    }
    if (!map) {
      return std::nullopt;
    }
    maps.push_back(*map);
  }
  return maps.back();
}

/// The image as it reaches the first node that does more than move, scale or shift its values.
struct FirstLayerInput {
  AffineMap map;
  bool may_be_reordered = false;  ///< The channels may have been permuted.
  const Node* layer = nullptr;
};

std::optional<FirstLayerInput> find_first_layer_input(const Graph& graph) {
  std::map<ValueId, AffineMap> maps;
  for (const Port& input : graph.inputs) {
    if (graph.shape(input.value).size() == 4 || graph.inputs.size() == 1) {
      maps[input.value] = {.gain = {1, 1, 1}};
    }
  }
  bool may_be_reordered = false;
  for (const Node& node : graph.nodes) {
    const auto picture =
        std::ranges::find_if(node.inputs, [&](ValueId input) { return maps.contains(input); });
    if (picture == node.inputs.end()) {
      continue;
    }
    std::vector<AffineMap> inputs;
    for (const ValueId input : node.inputs) {
      const Tensor* constant = graph.constant(input);
      if (maps.contains(input)) {
        inputs.push_back(maps.at(input));
      } else if (const MaybeAffine map =
                     constant != nullptr ? constant_map(*constant) : MaybeAffine()) {
        inputs.push_back(*map);
      }
    }
    MaybeAffine result;
    if (const auto* elementwise = std::get_if<op::Elementwise>(&node.op)) {
      if (inputs.size() == node.inputs.size()) {
        result = map_of_expression(elementwise->expression, inputs);
      }
    } else if (holds_any<op::Reshape, op::Transpose, op::Pad, op::Pool>(node.op)) {
      result = inputs[0];
    } else if (holds_any<op::Slice, op::Concat, op::Gather, op::Resize, op::Expand>(node.op)) {
      result = inputs[0];
      may_be_reordered = true;
    }
    if (!result) {
      return FirstLayerInput{maps.at(*picture), may_be_reordered, &node};
    }
    maps[node.outputs[0]] = *result;
  }
  return std::nullopt;
}

/// ImageNet's red mean is 1.19 times its blue mean, so subtracted means reveal the channel order.
std::optional<ColorOrder> order_of_means(const std::array<double, 3>& means) {
  const auto is_red_and_blue = [](double red, double blue) {
    return std::abs(red / blue - 0.485 / 0.406) < 0.03;
  };
  if (is_red_and_blue(means[0], means[2])) {
    return ColorOrder::kRgb;
  }
  return is_red_and_blue(means[2], means[0]) ? std::optional(ColorOrder::kBgr) : std::nullopt;
}

/// Detects a YOLO with /255 folded into its first convolution. For pixels in 0..1, trained filters
/// have a median norm of 8 to 30 and a maximum under 70. Untrained filters may be small too, but
/// their norms are all alike.
bool has_small_trained_filters(const Graph& graph, const Node& node) {
  constexpr std::int64_t kMinFilters = 8;
  if (!holds_any<op::Conv>(node.op) || graph.shape(node.inputs[1])[0] < kMinFilters) {
    return false;
  }
  const std::span<const float> weights = graph.constant(node.inputs[1])->values<float>();
  std::vector<float> norms(graph.shape(node.inputs[1])[0]);
  const std::size_t size = weights.size() / norms.size();
  for (std::size_t i = 0; i < norms.size(); ++i) {
    const std::span<const float> filter = weights.subspan(i * size, size);
    norms[i] = std::sqrt(std::inner_product(filter.begin(), filter.end(), filter.begin(), 0.0F));
  }
  if (!std::ranges::all_of(norms, [](float norm) { return norm < 90.0F / 255; })) {
    return false;
  }
  std::ranges::sort(norms);
  const float median = norms[norms.size() / 2];
  return median > 4.0F / 255 && median < 40.0F / 255 && norms.back() > 1.5F * median;
}

}  // namespace

ExpectedPixels find_expected_pixels(const Graph& graph) {
  const std::optional<FirstLayerInput> first = find_first_layer_input(graph);
  if (!first || std::ranges::count(first->map.gain, 0) > 0) {
    return {};
  }
  std::array<double, 3> means{};  // The pixel values that become 0.
  std::ranges::transform(first->map.bias, first->map.gain, means.begin(),
                         [](double bias, double gain) { return -bias / gain; });
  const double mean = std::reduce(means.begin(), means.end()) / 3;
  const double gain = std::abs(first->map.gain[1]);

  // Networks take about -3..3 or 0..255, and a subtracted mean lies near mid-grey.
  ExpectedPixels expected;
  if (gain < 1.0 / 32 || (mean > 64 && mean < 192)) {
    expected.scale = 1;
  } else if (gain > 128 || (mean > 0.25 && mean < 0.75)) {
    expected.scale = 1.0F / 255;
  }
  if (expected.scale && !first->may_be_reordered) {
    expected.color = order_of_means(means);
  }
  expected.has_small_first_weights = gain == 1 && has_small_trained_filters(graph, *first->layer);
  return expected;
}

}  // namespace framejet
