// Kernels accumulate in float32, so the choice here is how each tensor is stored. In an FP16
// engine, a tensor is float16 ("narrow") if tensor cores write or read it, and otherwise float32
// ("wide"), so squares, sums, masks and boxes are never rounded. The inputs of precision-sensitive
// operators are wide too, back to the matrix products that produce them. A quantised tensor is
// exact in int8, and is stored that way unless only float layers read it.

#include "compiler/plan/precisions.hpp"

#include <algorithm>
#include <cmath>

#include "base/int8.hpp"
#include "base/layer_precisions.hpp"
#include "compiler/quant/scales.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

constexpr float kLargestHalf = 65504;

/// How strongly a tensor's readers need it in float32.
enum class Need {
  kNone,
  /// The tensor leads indirectly to a norm or a softmax, which magnify small differences between
  /// large values; a residual stream is one. Float32 is preferred, but is not worth an extra copy.
  kIfFree,
  kHere,      ///< The tensor is the direct input of a norm or a softmax.
  kAllAlong,  ///< The tensor becomes a coordinate, an index or a sort key.
};

/// How many of the node's leading inputs go into tensor cores or a plugin.
std::size_t product_operands(const Node& node) {
  return holds_any<op::Conv>(node.op)        ? 1
         : holds_any<op::Attention>(node.op) ? 3
         : holds_any<op::Custom>(node.op)    ? node.inputs.size()
                                             : 0;
}

/// How many leading inputs the node only copies or averages, which keeps their range.
std::size_t moved_operands(const Node& node) {
  if (const auto* pad = std::get_if<op::Pad>(&node.op)) {
    return std::abs(pad->fill) <= kLargestHalf ? 1 : 0;
  }
  const bool moves_one = holds_any<op::Reshape, op::Transpose, op::Slice, op::Expand, op::Gather,
                                   op::Resize, op::Pool, op::Sample>(node.op);
  return holds_any<op::Concat>(node.op) ? node.inputs.size() : (moves_one ? 1 : 0);
}

std::span<const Instruction> instructions_of(const Op& any) {
  using Instructions = std::span<const Instruction>;
  return std::visit(Overloaded{
                        [](const op::Elementwise& op) { return Instructions(op.expression); },
                        [](const op::Conv& op) { return Instructions(op.epilogue); },
                        [](const op::Normalize& op) { return Instructions(op.epilogue); },
                        [](const auto&) { return Instructions(); },
                    },
                    any);
}

/// True if a small error in the operand can cause a large error in the result.
bool is_steep(const Instruction& instruction) {
  using enum Function;
  constexpr Function kSteep[] = {kFloor, kCeil, kRound, kLog, kSin, kCos, kMod, kFmod};
  return std::ranges::count(kSteep, instruction.function) > 0 ||
         (instruction.function == kCast && !is_float(instruction.type) &&
          instruction.type != DataType::kBool);
}

bool may_overflow(std::span<const Instruction> expression) {
  return std::ranges::any_of(expression, [&](const Instruction& instruction) {
    const auto [a, b, c] = instruction.operands;
    return instruction.function == Function::kExp || instruction.function == Function::kPow ||
           (instruction.function == Function::kMul && a == b) ||
           (instruction.function == Function::kDiv && expression[b].function != Function::kLiteral);
  });
}

/// How strongly the node itself needs input `index` in float32.
Need own_need(const Node& node, std::size_t index) {
  if (const auto* reduce = std::get_if<op::Reduce>(&node.op)) {
    // A mean along one axis probably starts a norm that fuse_norms did not recognise.
    const bool is_mean = reduce->kind == op::Reduce::Kind::kMean && reduce->axes.size() == 1;
    return reduce->kind >= op::Reduce::Kind::kArgMax ? Need::kAllAlong
                                                     : (is_mean ? Need::kHere : Need::kNone);
  }
  if (index == 0 && holds_any<op::Normalize, op::Softmax>(node.op)) {
    return Need::kHere;
  }
  const bool is_sensitive =
      holds_any<op::TopK, op::Nms, op::RunningSum>(node.op) ||
      (holds_any<op::Sample>(node.op) && index > 0) ||
      (holds_any<op::SampleSum>(node.op) && index % 3 != 1) ||
      (index >= product_operands(node) && std::ranges::any_of(instructions_of(node.op), is_steep));
  return is_sensitive ? Need::kAllAlong : Need::kNone;
}

/// True for a product over at most 4 terms: a coordinate transform, which is cheap in float32.
bool is_geometry(const Graph& graph, const Node& node) {
  constexpr std::int64_t kMaxCoordinates = 4;
  if (const auto* conv = std::get_if<op::Conv>(&node.op)) {
    return conv->window == op::Window{} && graph.shape(node.inputs[0])[1] <= kMaxCoordinates;
  }
  return holds_any<op::MatMul>(node.op) && graph.shape(node.inputs[0]).back() <= kMaxCoordinates;
}

bool has_huge_weights(const Graph& graph, const Node& node) {
  return holds_any<op::Conv>(node.op) &&
         std::ranges::any_of(graph.constant(node.inputs[1])->values<float>(),
                             [](float weight) { return std::abs(weight) > kLargestHalf; });
}

bool is_int8_plugin_node(const Graph& graph, const Node& node) {
  return holds_any<op::Custom>(node.op) && result_scale(graph, node) > 0;
}

/// True for a Conv with quantised input and weights. An image's channels, or a pair of pixels',
/// fill at most half an int8 vector, so such a layer stays in float.
bool can_be_int8(const Graph& graph, const Node& node, std::span<const float> scales) {
  constexpr std::int64_t kMaxPictureChannels = 8;
  return holds_any<op::Conv>(node.op) && scales[node.inputs[0]] > 0 &&
         graph.shape(node.inputs[0])[1] > kMaxPictureChannels &&
         find_weight_scales(*graph.constant(node.inputs[1]));
}

Precision precision_of(const Graph& graph, const Node& node, Precision requested,
                       std::span<const LayerPrecision> pins, std::span<const float> scales) {
  const std::optional<Precision> pinned = pinned_precision(pins, node.name);
  if ((pinned.value_or(requested) == Precision::kInt8 && can_be_int8(graph, node, scales)) ||
      is_int8_plugin_node(graph, node)) {
    return Precision::kInt8;
  }
  if (pinned && pinned != Precision::kInt8) {
    return *pinned;
  }
  requested = float_precision(requested);
  if (is_geometry(graph, node)) {
    return Precision::kFp32;
  }
  return requested == Precision::kFp16 && has_huge_weights(graph, node) ? Precision::kTf32
                                                                        : requested;
}

/// What a tensor's direct and indirect readers require of it.
struct Demand {
  Need need = Need::kNone;
  bool feeds_products = false;   ///< The tensor reaches a tensor-core operand by any path.
  bool is_operand = false;       ///< An FP16 layer reads it, perhaps through data movement.
  bool is_int8_operand = false;  ///< An INT8 layer reads it.

  bool is_wide() const { return need >= Need::kHere || (need == Need::kIfFree && !is_operand); }
};

void pass_back(const Node& node, Precision precision, std::vector<Demand>& demands) {
  const Demand after = demands[node.outputs[0]];
  const Need inherited =
      after.need == Need::kAllAlong ? after.need : (after.is_wide() ? Need::kIfFree : Need::kNone);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    Demand& before = demands[node.inputs[i]];
    const bool is_multiplied = i < product_operands(node);
    const bool is_moved = i < moved_operands(node);
    const bool is_int8 = precision == Precision::kInt8;
    const bool is_narrow = float_precision(precision) == Precision::kFp16;
    before.feeds_products |= is_multiplied || after.feeds_products;
    before.is_operand |= is_narrow && (is_multiplied ? !is_int8 : is_moved && after.is_operand);
    before.is_int8_operand |=
        is_multiplied ? is_int8 : preserves_scale(node.op) && after.is_int8_operand;
    const bool stops = is_multiplied || holds_any<op::MatMul>(node.op);
    before.need =
        std::max({before.need, own_need(node, i), is_narrow || is_moved ? Need::kNone : Need::kHere,
                  stops ? Need::kNone : (is_moved ? after.need : inherited)});
  }
}

bool is_narrow(const Node& node, const Demand& demand, std::span<const DataType> stored) {
  if (holds_any<op::Custom>(node.op)) {
    return true;
  }
  if (demand.is_wide() || demand.is_operand) {
    return !demand.is_wide();
  }
  if (product_operands(node) > 0) {
    const std::span<const Instruction> epilogue = instructions_of(node.op);
    return epilogue.empty() || (demand.feeds_products && !may_overflow(epilogue));
  }
  const std::span moved(node.inputs.data(), moved_operands(node));
  return !moved.empty() && std::ranges::all_of(moved, [&](ValueId input) {
    return stored[input] != DataType::kFloat32;
  });
}

/// True for a layer that turns coordinates into features, which FP16 layers would round anyway.
bool encodes_geometry(const Graph& graph, const Node& node, const Demand& demand) {
  return holds_any<op::Conv>(node.op) && is_geometry(graph, node) && demand.is_operand &&
         graph.shape(node.outputs[0])[1] >= 64;
}

bool is_stored_as_int8(const Demand& demand, Precision requested) {
  return demand.is_int8_operand ||
         (requested == Precision::kInt8 && !demand.is_operand && demand.need < Need::kHere);
}

}  // namespace

Precisions choose_precisions(const Graph& graph, Precision requested,
                             std::span<const LayerPrecision> pins,
                             std::span<const ValueId> kept_from_int8, const Widening& widening) {
  for (const LayerPrecision& pin : pins) {
    if (std::ranges::none_of(graph.nodes, [&](const Node& node) {
          return matches_pattern(pin.pattern, node.name);
        })) {
      throw ConfigError("no layer is named like '{}'; `framejet inspect` lists them", pin.pattern);
    }
  }

  Precisions chosen{
      std::vector(graph.values.size(), float_precision(requested)), {}, find_scales(graph)};
  std::vector<float> scales = chosen.scales;
  for (const ValueId value : kept_from_int8) {
    if (value < std::ssize(scales)) {  // Larger ids are copies that an earlier plan added.
      scales[value] = 0;
    }
  }
  const auto is_covered = [&](ValueId value) { return widening.covers(value); };
  std::vector<Demand> demands(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    Precision precision = precision_of(graph, *node, requested, pins, scales);
    const bool is_widened =
        is_covered(node->outputs[0]) || std::ranges::any_of(node->inputs, is_covered);
    if (precision == Precision::kFp16 && is_widened) {
      precision = Precision::kFp32;
    }
    for (const ValueId output : node->outputs) {
      chosen.of_producer[output] = precision;
    }
    pass_back(*node, precision, demands);
  }

  for (const Value& value : graph.values) {
    chosen.stored.push_back(value.type.element);
  }
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) {
      if (is_int8_plugin_node(graph, node) ||
          (scales[output] > 0 && is_stored_as_int8(demands[output], requested))) {
        chosen.stored[output] = DataType::kInt8;
      } else if (is_float(chosen.stored[output]) && !widening.covers(output) &&
                 (float_precision(chosen.of_producer[output]) == Precision::kFp16 ||
                  (encodes_geometry(graph, node, demands[output]) &&
                   !pinned_precision(pins, node.name))) &&
                 is_narrow(node, demands[output], chosen.stored)) {
        chosen.stored[output] = DataType::kFloat16;
      }
    }
  }
  return chosen;
}

}  // namespace framejet
