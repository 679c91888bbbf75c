#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "framejet/tensor.hpp"

namespace framejet {

/// What can be computed from single elements. Each means what the ONNX operator of its name does.
enum class Function {
  // No operands.
  kInput,
  kLiteral,
  // One operand.
  kCast,
  kNeg,
  kAbs,
  kSign,
  kFloor,
  kCeil,
  kRound,
  kSqrt,
  kExp,
  kLog,
  kSin,
  kCos,
  kExpm1,
  kLog1p,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kAsinh,
  kAcosh,
  kAtanh,
  kTanh,
  kErf,
  kRelu,
  kSigmoid,
  kSilu,  ///< x * sigmoid(x)
  kSoftplus,
  kHardSwish,
  kGelu,
  kGeluTanh,
  kNot,
  kIsNan,
  // Two operands of one type.
  kAdd,
  kSub,
  kMul,
  kDiv,  ///< Integers round towards zero, and give 0 for a divisor of 0.
  kPow,
  kMin,
  kMax,
  kMod,        ///< Takes the divisor's sign.
  kFmod,       ///< Takes the dividend's sign.
  kLeakyRelu,  ///< x, slope
  /// x, step: the nearest of the steps -128 to 127, as a float. It is ONNX's QuantizeLinear and
  /// then its DequantizeLinear.
  kQuantize,
  kEqual,
  kLess,
  kLessOrEqual,
  kAnd,
  kOr,
  kXor,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kShiftLeft,   ///< A negative amount shifts every bit out,
  kShiftRight,  ///< and here the sign fills in.
  // Three operands.
  kSelect,  ///< condition, if true, if false
};

int operand_count(Function function);
/// In snake case: "hard_swish". Kernels call the device function of this name.
std::string_view name_of(Function function);

struct Instruction {
  Function function = Function::kInput;
  DataType type = DataType::kFloat32;  ///< Of its result.
  /// The positions of earlier instructions. For kInput, the first is the number of the input.
  std::array<int, 3> operands{};
  double literal = 0;

  bool operator==(const Instruction&) const = default;
};

/// A straight-line program over single elements, whose result is its last instruction.
using Expression = std::vector<Instruction>;

/// `function(input 0, input 1...)`. kInput gives the expression that copies its input.
Expression make_expression(Function function, std::span<const DataType> inputs, DataType result);

/// What `function` gives, unless it is kInput, kLiteral or kCast. Neg, Abs, Sign, Relu, Add, Sub,
/// Mul, Div, Min, Max, Mod, Fmod and the orderings take any number, and integers wrap. Equal and
/// Select take any type, logic takes bool, bit functions take integers, and the rest float32.
/// Otherwise throws a ModelError.
DataType result_type(Function function, std::span<const DataType> operands);

/// Throws a ModelError unless every instruction reads earlier ones, of types that it takes.
void check_expression(const Expression& expression, std::span<const DataType> inputs);

}  // namespace framejet
