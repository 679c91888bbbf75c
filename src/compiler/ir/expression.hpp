#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "framejet/tensor.hpp"

namespace framejet {

/// The elementwise functions. Each has the semantics of the ONNX operator of the same name.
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
  kDiv,  ///< Integer division truncates, and gives 0 for a divisor of 0.
  kPow,
  kMin,
  kMax,
  kMod,        ///< The remainder has the divisor's sign.
  kFmod,       ///< The remainder has the dividend's sign.
  kLeakyRelu,  ///< Operands: x, slope.
  /// Operands: x, scale. Fake quantisation, like a symmetric QuantizeLinear/DequantizeLinear pair:
  /// `clamp(round(x / scale), -128, 127) * scale`.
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
  kShiftLeft,   ///< A negative amount shifts out every bit, in either direction.
  kShiftRight,  ///< Arithmetic: the sign bit is extended.
  // Three operands.
  kSelect,  ///< Operands: condition, value if true, value if false.
};

int operand_count(Function function);
/// The name in snake case, such as "hard_swish". Kernels call the device function of that name.
std::string_view name_of(Function function);

struct Instruction {
  Function function = Function::kInput;
  DataType type = DataType::kFloat32;  ///< The result's type.
  /// Indices of earlier instructions. For kInput, operands[0] is the index of the input.
  std::array<int, 3> operands{};
  double literal = 0;

  bool operator==(const Instruction&) const = default;
};

/// A straight-line scalar program in SSA form. Its result is that of its last instruction.
using Expression = std::vector<Instruction>;

/// Builds `function(input 0, input 1, ...)`. With kInput, the expression copies its input.
Expression make_expression(Function function, std::span<const DataType> inputs, DataType result);

/// Type-checks any function but kInput, kLiteral and kCast; throws a ModelError on a mismatch.
/// kSignatures lists the types that each function accepts. Integer arithmetic wraps around.
DataType result_type(Function function, std::span<const DataType> operands);

/// Throws a ModelError unless each instruction's operands precede it and have valid types.
void check_expression(const Expression& expression, std::span<const DataType> inputs);

}  // namespace framejet
