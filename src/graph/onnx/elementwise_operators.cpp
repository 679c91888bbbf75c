// Arithmetic, activations, comparisons and quantisation.

#include <limits>

#include "graph/onnx/call.hpp"

namespace framejet::onnx {
namespace {

using enum Function;

template <Function kFunction>
Outputs direct(Call& call) {
  const std::vector<ValueId> inputs = call.inputs();
  return {call.apply(kFunction, {inputs.begin(), inputs.end()})};
}

template <Function kFunction>
Outputs swapped(Call& call) {
  return {call.apply(kFunction, {call.input(1), call.input(0)})};
}

/// Of any number of inputs.
template <Function kFunction>
Outputs chained(Call& call) {
  ValueId result = call.input(0);
  for (int i = 1; i < call.input_count(); ++i) {
    result = call.apply(kFunction, {result, call.input(i)});
  }
  return {result};
}

Outputs mean_of_inputs(Call& call) {
  return {call.apply(kDiv, {chained<kAdd>(call)[0], static_cast<double>(call.input_count())})};
}

Outputs modulo(Call& call) { return call.flag("fmod") ? direct<kFmod>(call) : direct<kMod>(call); }

Outputs power(Call& call) {
  const DataType type = call.element(call.input(0));
  const ValueId result = call.apply(kPow, {call.cast(call.input(0), DataType::kFloat32),
                                           call.cast(call.input(1), DataType::kFloat32)});
  // A float power of whole numbers may fall just short of a whole number.
  const bool is_whole = !is_float(type) && !is_float(call.element(call.input(1)));
  return {call.cast(is_whole ? call.apply(kRound, {result}) : result, type)};
}

Outputs reciprocal(Call& call) { return {call.apply(kDiv, {1.0, call.input(0)})}; }

Outputs tangent(Call& call) {
  return {call.apply(kDiv, {direct<kSin>(call)[0], direct<kCos>(call)[0]})};
}

Outputs is_infinite(Call& call) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto equals = [&](std::string_view wanted, double infinity) {
    const double nan = std::numeric_limits<double>::quiet_NaN();  // Equals nothing.
    return call.apply(kEqual, {call.input(0), call.flag(wanted, true) ? infinity : nan});
  };
  return {call.apply(
      kOr, {equals("detect_positive", kInfinity), equals("detect_negative", -kInfinity)})};
}

Outputs cast_to(Call& call) {
  const DataType type = from_type_code(call.integer("to"));
  return {call.cast(call.input(0), is_float(type) ? DataType::kFloat32 : type)};
}

Outputs cast_like(Call& call) { return {call.cast(call.input(0), call.element(call.input(1)))}; }

Outputs clip_between(Call& call) {
  ValueId result = call.input(0);
  const auto bound = [&](Function function, std::string_view name, int index) {
    if (call.has_input(index)) {
      result = call.apply(function, {result, call.reshape(call.input(index), {})});
    } else if (const std::optional<float> limit = call.find<float>(name)) {
      result = call.apply(function, {result, double{*limit}});
    }
  };
  bound(kMax, "min", 1);
  bound(kMin, "max", 2);
  return {result};
}

Outputs leaky_relu(Call& call) {
  return {call.apply(kLeakyRelu, {call.input(0), call.real("alpha", 0.01F)})};
}

Outputs hard_sigmoid(Call& call) {
  const ValueId scaled = call.apply(kMul, {call.input(0), call.real("alpha", 0.2F)});
  return {call.clip(call.apply(kAdd, {scaled, call.real("beta", 0.5F)}), 0.0, 1.0)};
}

Outputs gelu(Call& call) {
  constexpr std::string_view kForms[] = {"none", "tanh"};
  return call.word("approximate", kForms) == 0 ? direct<kGelu>(call) : direct<kGeluTanh>(call);
}

Outputs swish(Call& call) {
  const ValueId x = call.input(0);
  const double alpha = call.real("alpha", 1);
  if (alpha == 1) {
    return direct<kSilu>(call);
  }
  return {call.apply(kMul, {x, call.apply(kSigmoid, {call.apply(kMul, {x, alpha})})})};
}

Outputs mish(Call& call) {
  return {call.apply(kMul, {call.input(0), call.apply(kTanh, {direct<kSoftplus>(call)[0]})})};
}

Outputs softsign(Call& call) {
  return {call.apply(kDiv, {call.input(0), call.apply(kAdd, {direct<kAbs>(call)[0], 1.0})})};
}

/// The input where it is positive, else `alpha * (exp(exponent) - 1)`.
ValueId exponential_unit(Call& call, double alpha, ValueId exponent) {
  const ValueId x = call.input(0);
  const ValueId tail =
      call.apply(kMul, {call.apply(kSub, {call.apply(kExp, {exponent}), 1.0}), alpha});
  return call.apply(kSelect, {call.apply(kLess, {x, 0.0}), tail, x});
}

Outputs elu(Call& call) { return {exponential_unit(call, call.real("alpha", 1), call.input(0))}; }

Outputs celu(Call& call) {
  const double alpha = call.real("alpha", 1);
  return {exponential_unit(call, alpha, call.apply(kDiv, {call.input(0), alpha}))};
}

Outputs selu(Call& call) {
  const ValueId unit = exponential_unit(call, call.real("alpha", 1.67326319F), call.input(0));
  return {call.apply(kMul, {unit, call.real("gamma", 1.05070102F)})};
}

Outputs thresholded_relu(Call& call) {
  const ValueId x = call.input(0);
  return {call.apply(kSelect, {call.apply(kLess, {call.real("alpha", 1), x}), x, 0.0})};
}

/// A scale or a zero point as floats, shaped to broadcast over the first input.
ValueId quantization_parameter(Call& call, int index) {
  const std::int64_t axis = call.integer("axis", 1);
  if (call.integer("block_size", 0) != 0) {
    throw ModelError("quantisation by blocks is not supported");
  }
  const ValueId parameter = call.cast(call.input(index), DataType::kFloat32);
  const int rank = call.rank(call.input(0));
  return element_count(call.shape(parameter)) == 1
             ? call.reshape(parameter, {})
             : call.along_axis(parameter, resolve_axis(axis, rank), rank);
}

Outputs quantize(Call& call) {
  const std::int64_t code = call.integer("output_dtype", 0);
  DataType type = code != 0 ? from_type_code(code) : DataType::kUint8;
  const ValueId x = call.cast(call.input(0), DataType::kFloat32);
  ValueId steps = call.apply(kRound, {call.apply(kDiv, {x, quantization_parameter(call, 1)})});
  if (call.has_input(2)) {
    type = call.element(call.input(2));
    steps = call.apply(kAdd, {steps, quantization_parameter(call, 2)});
  }
  return {call.cast(steps, type)};  // The cast saturates.
}

Outputs dequantize(Call& call) {
  call.integer("output_dtype", 0);  // Every float is float32 here.
  ValueId steps = call.cast(call.input(0), DataType::kFloat32);
  if (call.has_input(2)) {
    steps = call.apply(kSub, {steps, quantization_parameter(call, 2)});
  }
  return {call.apply(kMul, {steps, quantization_parameter(call, 1)})};
}

constexpr Operator kElementwiseOperators[] = {
    {"Abs", direct<kAbs>},
    {"Add", direct<kAdd>},
    {"And", direct<kAnd>},
    {"Cast", cast_to},
    {"CastLike", cast_like},
    {"Ceil", direct<kCeil>},
    {"Celu", celu},
    {"Clip", clip_between},
    {"Cos", direct<kCos>},
    {"DequantizeLinear", dequantize},
    {"Div", direct<kDiv>},
    {"Elu", elu},
    {"Equal", direct<kEqual>},
    {"Erf", direct<kErf>},
    {"Exp", direct<kExp>},
    {"Floor", direct<kFloor>},
    {"Gelu", gelu},
    {"Greater", swapped<kLess>},
    {"GreaterOrEqual", swapped<kLessOrEqual>},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", direct<kHardSwish>},
    {"IsInf", is_infinite},
    {"IsNaN", direct<kIsNan>},
    {"LeakyRelu", leaky_relu},
    {"Less", direct<kLess>},
    {"LessOrEqual", direct<kLessOrEqual>},
    {"Log", direct<kLog>},
    {"Max", chained<kMax>},
    {"Mean", mean_of_inputs},
    {"Min", chained<kMin>},
    {"Mish", mish},
    {"Mod", modulo},
    {"Mul", direct<kMul>},
    {"Neg", direct<kNeg>},
    {"Not", direct<kNot>},
    {"Or", direct<kOr>},
    {"PRelu", direct<kLeakyRelu>},
    {"Pow", power},
    {"QuantizeLinear", quantize},
    {"Reciprocal", reciprocal},
    {"Relu", direct<kRelu>},
    {"Round", direct<kRound>},
    {"Selu", selu},
    {"Sigmoid", direct<kSigmoid>},
    {"Sign", direct<kSign>},
    {"Sin", direct<kSin>},
    {"Softplus", direct<kSoftplus>},
    {"Softsign", softsign},
    {"Sqrt", direct<kSqrt>},
    {"Sub", direct<kSub>},
    {"Sum", chained<kAdd>},
    {"Swish", swish},
    {"Tan", tangent},
    {"Tanh", direct<kTanh>},
    {"ThresholdedRelu", thresholded_relu},
    {"Where", direct<kSelect>},
    {"Xor", direct<kXor>},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace framejet::onnx
