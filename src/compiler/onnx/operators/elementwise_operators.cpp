#include <cmath>
#include <limits>

#include "compiler/onnx/call.hpp"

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

/// Folds a binary function over all inputs, for variadic operators such as Sum.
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

/// An exact integer power by repeated squaring, for exponents from 0 to 63.
ValueId integer_power(Call& call, ValueId base, ValueId exponent) {
  ValueId result = call.scalar(1, call.element(base));
  for (int bit = 0; bit < 6; ++bit) {
    const ValueId is_odd = call.apply(kEqual, {call.apply(kMod, {exponent, 2.0}), 1.0});
    result = call.apply(kMul, {result, call.apply(kSelect, {is_odd, base, 1.0})});
    exponent = call.apply(kDiv, {exponent, 2.0});
    // Once no exponent bits remain, the base becomes 1 so that it does not grow needlessly.
    const ValueId needed = call.apply(kSelect, {call.apply(kLess, {0.0, exponent}), base, 1.0});
    base = call.apply(kMul, {needed, needed});
  }
  return result;
}

Outputs power(Call& call) {
  const DataType type = call.element(call.input(0));
  const ValueId exponent = call.cast(call.input(1), DataType::kFloat32);
  const ValueId result = call.apply(kPow, {call.cast(call.input(0), DataType::kFloat32), exponent});
  if (is_float(type)) {
    return {result};
  }
  const ValueId whole = call.apply(kFloor, {call.clip(exponent, 0.0, 63.0)});
  const ValueId exact = integer_power(call, call.input(0), call.cast(whole, DataType::kInt32));
  return {
      call.apply(kSelect, {call.apply(kEqual, {whole, exponent}), exact, call.cast(result, type)})};
}

Outputs reciprocal(Call& call) { return {call.apply(kDiv, {1.0, call.input(0)})}; }

Outputs is_infinite(Call& call) {
  const auto equals = [&](std::string_view wanted, double infinity) {
    const double nan = std::numeric_limits<double>::quiet_NaN();  // Matches no input.
    return call.apply(kEqual, {call.input(0), call.flag(wanted, true) ? infinity : nan});
  };
  return {
      call.apply(kOr, {equals("detect_positive", HUGE_VAL), equals("detect_negative", -HUGE_VAL)})};
}

Outputs cast_to(Call& call) { return {call.cast(call.input(0), call.type_attribute("to"))}; }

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
  return {call.apply(call.word("approximate", kForms) == 0 ? kGelu : kGeluTanh, {call.input(0)})};
}

Outputs swish(Call& call) {
  const ValueId x = call.input(0);
  const double alpha = call.real("alpha", 1);
  if (alpha == 1) {
    return {call.apply(kSilu, {x})};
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

Outputs shrink(Call& call) {
  const ValueId x = call.input(0);
  const ValueId pull = call.apply(kMul, {call.apply(kSign, {x}), call.real("bias", 0)});
  const ValueId is_large = call.apply(kLess, {call.real("lambd", 0.5F), call.apply(kAbs, {x})});
  return {call.apply(kSelect, {is_large, call.apply(kSub, {x, pull}), 0.0})};
}

template <Outputs (*kActivation)(Call&)>
Outputs gated(Call& call) {
  return {call.apply(kMul, {kActivation(call)[0], call.input(1)})};
}

Outputs bitwise_not(Call& call) {
  const bool is_unsigned = call.element(call.input(0)) == DataType::kUint8;
  return {call.apply(kBitwiseXor, {call.input(0), is_unsigned ? 255.0 : -1.0})};
}

Outputs bit_shift(Call& call) {
  constexpr std::string_view kDirections[] = {"LEFT", "RIGHT"};
  return call.word("direction", kDirections) == 0 ? direct<kShiftLeft>(call)
                                                  : direct<kShiftRight>(call);
}

constexpr Operator kElementwiseOperators[] = {
    {"Abs", direct<kAbs>},
    {"Acos", direct<kAcos>},
    {"Acosh", direct<kAcosh>},
    {"Add", direct<kAdd>},
    {"And", direct<kAnd>},
    {"Asin", direct<kAsin>},
    {"Asinh", direct<kAsinh>},
    {"Atan", direct<kAtan>},
    {"Atanh", direct<kAtanh>},
    {"BitShift", bit_shift},
    {"BitwiseAnd", direct<kBitwiseAnd>},
    {"BitwiseNot", bitwise_not},
    {"BitwiseOr", direct<kBitwiseOr>},
    {"BitwiseXor", direct<kBitwiseXor>},
    {"Cast", cast_to},
    {"CastLike", cast_like},
    {"Ceil", direct<kCeil>},
    {"Celu", celu},
    {"Clip", clip_between},
    {"Cos", direct<kCos>},
    {"Cosh", direct<kCosh>},
    {"Div", direct<kDiv>},
    {"Elu", elu},
    {"Equal", direct<kEqual>},
    {"Erf", direct<kErf>},
    {"Exp", direct<kExp>},
    {"Expm1", direct<kExpm1>},
    {"Floor", direct<kFloor>},
    {"GeGLU", gated<gelu>},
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
    {"Log1p", direct<kLog1p>},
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
    {"Reciprocal", reciprocal},
    {"Relu", direct<kRelu>},
    {"Round", direct<kRound>},
    {"Selu", selu},
    {"Shrink", shrink},
    {"Sigmoid", direct<kSigmoid>},
    {"Sign", direct<kSign>},
    {"Sin", direct<kSin>},
    {"Sinh", direct<kSinh>},
    {"Softplus", direct<kSoftplus>},
    {"Softsign", softsign},
    {"Sqrt", direct<kSqrt>},
    {"Sub", direct<kSub>},
    {"Sum", chained<kAdd>},
    {"SwiGLU", gated<swish>},
    {"Swish", swish},
    {"Tan", direct<kTan>},
    {"Tanh", direct<kTanh>},
    {"ThresholdedRelu", thresholded_relu},
    {"Where", direct<kSelect>},
    {"Xor", direct<kXor>},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace framejet::onnx
