#include "compiler/ir/expression.hpp"

#include "framejet/error.hpp"

namespace framejet {
namespace {

enum class Takes { kAny, kNumber, kInteger, kFloat, kBool };
using enum Takes;

struct Signature {
  std::string_view name;
  int operands = 0;
  Takes takes = kAny;
  bool gives_bool = false;
};

// Indexed by Function.
constexpr Signature kSignatures[] = {
    {"input", 0},
    {"literal", 0},
    {"cast", 1},
    {"neg", 1, kNumber},
    {"abs", 1, kNumber},
    {"sign", 1, kNumber},
    {"floor", 1, kFloat},
    {"ceil", 1, kFloat},
    {"round", 1, kFloat},
    {"sqrt", 1, kFloat},
    {"exp", 1, kFloat},
    {"log", 1, kFloat},
    {"sin", 1, kFloat},
    {"cos", 1, kFloat},
    {"expm1", 1, kFloat},
    {"log1p", 1, kFloat},
    {"tan", 1, kFloat},
    {"asin", 1, kFloat},
    {"acos", 1, kFloat},
    {"atan", 1, kFloat},
    {"sinh", 1, kFloat},
    {"cosh", 1, kFloat},
    {"asinh", 1, kFloat},
    {"acosh", 1, kFloat},
    {"atanh", 1, kFloat},
    {"tanh", 1, kFloat},
    {"erf", 1, kFloat},
    {"relu", 1, kNumber},
    {"sigmoid", 1, kFloat},
    {"silu", 1, kFloat},
    {"softplus", 1, kFloat},
    {"hard_swish", 1, kFloat},
    {"gelu", 1, kFloat},
    {"gelu_tanh", 1, kFloat},
    {"not", 1, kBool},
    {"is_nan", 1, kFloat, true},
    {"add", 2, kNumber},
    {"sub", 2, kNumber},
    {"mul", 2, kNumber},
    {"div", 2, kNumber},
    {"pow", 2, kFloat},
    {"min", 2, kNumber},
    {"max", 2, kNumber},
    {"mod", 2, kNumber},
    {"fmod", 2, kNumber},
    {"leaky_relu", 2, kFloat},
    {"quantize", 2, kFloat},
    {"equal", 2, kAny, true},
    {"less", 2, kNumber, true},
    {"less_or_equal", 2, kNumber, true},
    {"and", 2, kBool},
    {"or", 2, kBool},
    {"xor", 2, kBool},
    {"bitwise_and", 2, kInteger},
    {"bitwise_or", 2, kInteger},
    {"bitwise_xor", 2, kInteger},
    {"shift_left", 2, kInteger},
    {"shift_right", 2, kInteger},
    {"select", 3},
};
static_assert(std::size(kSignatures) == static_cast<int>(Function::kSelect) + 1);

const Signature& signature_of(Function function) { return kSignatures[static_cast<int>(function)]; }

bool accepts(Takes takes, DataType type) {
  return takes == kAny || (takes == kNumber && type != DataType::kBool) ||
         (takes == kInteger && type != DataType::kBool && !is_float(type)) ||
         (takes == kFloat && type == DataType::kFloat32) ||
         (takes == kBool && type == DataType::kBool);
}

void check_instruction(const Instruction& instruction, std::span<const Instruction> earlier,
                       std::span<const DataType> inputs) {
  if (instruction.function == Function::kInput) {
    const int input = instruction.operands[0];
    if (input < 0 || input >= std::ssize(inputs) || inputs[input] != instruction.type) {
      throw ModelError("there is no input {} of {}", input, to_string(instruction.type));
    }
    return;
  }
  std::vector<DataType> operands;
  for (int i = 0; i < operand_count(instruction.function); ++i) {
    const int position = instruction.operands[i];
    if (position < 0 || position >= std::ssize(earlier)) {
      throw ModelError("{} reads a result that is not yet made", name_of(instruction.function));
    }
    operands.push_back(earlier[position].type);
  }
  if (instruction.function == Function::kLiteral || instruction.function == Function::kCast) {
    return;
  }
  if (const DataType result = result_type(instruction.function, operands);
      result != instruction.type) {
    throw ModelError("{} gives {}, not {}", name_of(instruction.function), to_string(result),
                     to_string(instruction.type));
  }
}

}  // namespace

int operand_count(Function function) { return signature_of(function).operands; }

std::string_view name_of(Function function) { return signature_of(function).name; }

DataType result_type(Function function, std::span<const DataType> operands) {
  const Signature& signature = signature_of(function);
  if (operands.empty() || std::ssize(operands) != signature.operands) {
    throw ModelError("{} takes {} operands, not {}", signature.name, signature.operands,
                     operands.size());
  }
  if (function == Function::kSelect) {
    if (operands[0] != DataType::kBool) {
      throw ModelError("the condition is {}; it must be bool", to_string(operands[0]));
    }
    operands = operands.subspan(1);
  }
  if (operands.front() != operands.back()) {
    throw ModelError("{} takes operands of one type, not {} and {}", signature.name,
                     to_string(operands.front()), to_string(operands.back()));
  }
  if (!accepts(signature.takes, operands[0])) {
    throw ModelError("{} does not take {}", signature.name, to_string(operands[0]));
  }
  return signature.gives_bool ? DataType::kBool : operands[0];
}

Expression make_expression(Function function, std::span<const DataType> inputs, DataType result) {
  Expression expression;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    expression.push_back({Function::kInput, inputs[i], {i}});
  }
  if (function != Function::kInput) {
    Instruction call{function, result};
    for (int i = 0; i < operand_count(function); ++i) {
      call.operands[i] = i;
    }
    expression.push_back(call);
  }
  return expression;
}

void check_expression(const Expression& expression, std::span<const DataType> inputs) {
  if (expression.empty()) {
    throw ModelError("the expression is empty");
  }
  for (std::size_t i = 0; i < expression.size(); ++i) {
    if (expression[i].type == DataType::kFloat16) {
      throw ModelError("an expression cannot compute in float16");
    }
    check_instruction(expression[i], std::span(expression).first(i), inputs);
  }
}

}  // namespace framejet
