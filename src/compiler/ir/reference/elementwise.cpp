#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/int8.hpp"
#include "base/parallel.hpp"
#include "base/tensor/convert.hpp"
#include "compiler/ir/reference/operators.hpp"

namespace framejet::reference {
namespace {

/// An expression is evaluated in blocks of this many elements, which fit in the cache.
constexpr std::int64_t kBlockElements = 8192;

/// The type to compute T in. Integers use uint64, since signed overflow would be undefined.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

template <typename T>
T negated(T x) {
  return static_cast<T>(-Wrapping<T>(x));
}

template <typename T>
T quotient(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    if (y == 0 || (std::is_signed_v<T> && y == T(-1))) {
      return y == 0 ? T{0} : negated(x);
    }
  }
  return static_cast<T>(x / y);
}

template <typename T>
T truncated_remainder(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return y == 0 || (std::is_signed_v<T> && y == T(-1)) ? T{0} : static_cast<T>(x % y);
  } else {
    return std::fmod(x, y);
  }
}

template <typename T>
T floored_remainder(T x, T y) {
  const T rest = truncated_remainder(x, y);
  return rest != 0 && (rest > 0) != (y > 0) ? static_cast<T>(rest + y) : rest;
}

template <std::integral T>
T combine_bits(Function function, T x, T y) {
  const bool shifts_all_out = static_cast<std::uint64_t>(y) >= 8 * sizeof(T);
  switch (function) {
    case Function::kBitwiseAnd:
      return x & y;
    case Function::kBitwiseOr:
      return x | y;
    case Function::kBitwiseXor:
      return x ^ y;
    case Function::kShiftLeft:
      return static_cast<T>(shifts_all_out ? 0 : Wrapping<T>(x) << y);
    default:
      return static_cast<T>(std::int64_t{x} >> (shifts_all_out ? 63 : y));
  }
}

using RealFunction = float (*)(float x, float y);

/// The implementation of a float-only function, or null for any other function.
RealFunction real_function(Function function) {
  using enum Function;
  constexpr float kRootHalf = std::numbers::sqrt2_v<float> / 2;
  constexpr float kRootTwoOverPi = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  constexpr std::pair<Function, RealFunction> kFunctions[] = {
      {kFloor, [](float x, float) { return std::floor(x); }},
      {kCeil, [](float x, float) { return std::ceil(x); }},
      {kRound, [](float x, float) { return std::nearbyint(x); }},
      {kSqrt, [](float x, float) { return std::sqrt(x); }},
      {kExp, [](float x, float) { return std::exp(x); }},
      {kLog, [](float x, float) { return std::log(x); }},
      {kSin, [](float x, float) { return std::sin(x); }},
      {kCos, [](float x, float) { return std::cos(x); }},
      {kExpm1, [](float x, float) { return std::expm1(x); }},
      {kLog1p, [](float x, float) { return std::log1p(x); }},
      {kTan, [](float x, float) { return std::tan(x); }},
      {kAsin, [](float x, float) { return std::asin(x); }},
      {kAcos, [](float x, float) { return std::acos(x); }},
      {kAtan, [](float x, float) { return std::atan(x); }},
      {kSinh, [](float x, float) { return std::sinh(x); }},
      {kCosh, [](float x, float) { return std::cosh(x); }},
      {kAsinh, [](float x, float) { return std::asinh(x); }},
      {kAcosh, [](float x, float) { return std::acosh(x); }},
      {kAtanh, [](float x, float) { return std::atanh(x); }},
      {kTanh, [](float x, float) { return std::tanh(x); }},
      {kErf, [](float x, float) { return std::erf(x); }},
      {kSigmoid, [](float x, float) { return 1 / (1 + std::exp(-x)); }},
      {kSilu, [](float x, float) { return x / (1 + std::exp(-x)); }},
      {kSoftplus, [](float x, float) { return x > 20 ? x : std::log1p(std::exp(x)); }},
      {kHardSwish, [](float x, float) { return x * std::clamp(x / 6 + 0.5F, 0.0F, 1.0F); }},
      {kGelu, [](float x, float) { return x / 2 * std::erfc(-x * kRootHalf); }},
      {kGeluTanh,
       [](float x, float) {
         return x / 2 * (1 + std::tanh(kRootTwoOverPi * (x + 0.044715F * x * x * x)));
       }},
      {kPow, [](float x, float y) { return std::pow(x, y); }},
      {kLeakyRelu, [](float x, float slope) { return x < 0 ? x * slope : x; }},
      {kQuantize, [](float x, float scale) { return quantize_to_int8(x, scale) * scale; }},
  };
  for (const auto& entry : kFunctions) {
    if (entry.first == function) {
      return entry.second;
    }
  }
  return nullptr;
}

/// For a unary function, `b` equals `a`.
template <typename T>
void apply_function(Function function, const T* a, const T* b, Tensor& result) {
  const auto each = [&](auto body) {
    for (auto& element : result.values<decltype(body(T{}, T{}))>()) {
      element = body(*a++, *b++);
    }
  };
  using enum Function;
  if (function == kEqual) {
    return each([](T x, T y) { return x == y; });
  }
  if constexpr (std::is_same_v<T, bool>) {
    switch (function) {
      case kNot:
        return each([](bool x, bool) { return !x; });
      case kAnd:
        return each([](bool x, bool y) { return x && y; });
      case kOr:
        return each([](bool x, bool y) { return x || y; });
      default:
        return each([](bool x, bool y) { return x != y; });
    }
  } else {
    using W = Wrapping<T>;
    switch (function) {
      case kNeg:
        return each([](T x, T) { return negated(x); });
      case kAbs:
        return each([](T x, T) { return x > 0 || std::is_unsigned_v<T> ? x : T(W{0} - W(x)); });
      case kSign:
        return each([](T x, T) { return x > 0 ? T{1} : x <= 0 && x != 0 ? T(-1) : x; });
      case kRelu:
        return each([](T x, T) { return std::max(x, T{0}); });
      case kIsNan:
        return each([](T x, T) { return std::isnan(x); });
      case kAdd:
        return each([](T x, T y) { return T(W(x) + W(y)); });
      case kSub:
        return each([](T x, T y) { return T(W(x) - W(y)); });
      case kMul:
        return each([](T x, T y) { return T(W(x) * W(y)); });
      case kDiv:
        return each(quotient<T>);
      case kMin:
        return each([](T x, T y) { return std::isnan(y) ? y : std::min(x, y); });
      case kMax:
        return each([](T x, T y) { return std::isnan(y) ? y : std::max(x, y); });
      case kMod:
        return each(floored_remainder<T>);
      case kFmod:
        return each(truncated_remainder<T>);
      case kLess:
        return each([](T x, T y) { return x < y; });
      case kLessOrEqual:
        return each([](T x, T y) { return x <= y; });
      default:
        if constexpr (std::is_same_v<T, float>) {
          each(real_function(function));
        } else {
          each([function](T x, T y) { return combine_bits(function, x, y); });
        }
    }
  }
}

Tensor apply_instruction(const Instruction& instruction, Inputs earlier, std::int64_t count) {
  const auto operand = [&](int i) -> const Tensor& { return earlier[instruction.operands[i]]; };
  if (instruction.function == Function::kCast) {
    return operand(0).cast(instruction.type);
  }
  Tensor result({instruction.type, {count}});
  const int last = operand_count(instruction.function) - 1;
  const DataType type = last < 0 ? instruction.type : operand(last).element();
  dispatch_value(type, [&]<typename T>(std::type_identity<T>) {
    const auto values = [&](int i) { return operand(i).template values<T>().data(); };
    if (instruction.function == Function::kLiteral) {
      std::ranges::fill(result.values<T>(), convert<T>(instruction.literal));
    } else if (instruction.function == Function::kSelect) {
      const T* choices[] = {values(2), values(1)};
      const bool* condition = operand(0).template values<bool>().data();
      T* to = result.values<T>().data();
      for (std::int64_t i = 0; i < count; ++i) {
        to[i] = choices[condition[i]][i];
      }
    } else {
      apply_function(instruction.function, values(0), values(last), result);
    }
  });
  return result;
}

Tensor block_of(const Tensor& tensor, std::int64_t first, std::int64_t count) {
  const int size = size_bytes(tensor.element());
  return Tensor::from_bytes({tensor.element(), {count}},
                            tensor.bytes().subspan(first * size, count * size));
}

}  // namespace

Tensor compute(const op::Elementwise& op, Inputs inputs, const TensorType& type) {
  std::vector<Tensor> whole;
  for (const Tensor& input : inputs) {
    whole.push_back(broadcast(input, type.shape));
  }
  Tensor result(type);
  parallel_for(divide_up(result.size(), kBlockElements), [&](std::int64_t block) {
    const std::int64_t first = block * kBlockElements;
    const std::int64_t count = std::min(kBlockElements, result.size() - first);
    std::vector<Tensor> made;
    made.reserve(op.expression.size());
    for (const Instruction& instruction : op.expression) {
      made.push_back(instruction.function == Function::kInput
                         ? block_of(whole[instruction.operands[0]], first, count)
                         : apply_instruction(instruction, made, count));
    }
    std::ranges::copy(made.back().bytes(), &result.bytes()[first * size_bytes(type.element)]);
  });
  return result;
}

}  // namespace framejet::reference
