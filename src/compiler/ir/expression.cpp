#include "compiler/ir/expression.hpp"

#include "framejet/error.hpp"

namespace framejet {
namespace {

enum class Takes { kAny, kNumber, kInteger, kFloat, kBool };

struct Signature {
  std::string_view name;
  int operands = 0;
  Takes takes = Takes::kAny;
  bool gives_bool = false;
};

// In the order of Function.
constexpr Signature kSignatures[] = {
    {"input", 0},
    {"literal", 0},
    {"cast", 1},
    {"neg", 1, Takes::kNumber},
    {"abs", 1, Takes::kNumber},
    {"sign", 1, Takes::kNumber},
    {"floor", 1, Takes::kFloat},
    {"ceil", 1, Takes::kFloat},
    {"round", 1, Takes::kFloat},
    {"sqrt", 1, Takes::kFloat},
    {"exp", 1, Takes::kFloat},
    {"log", 1, Takes::kFloat},
    {"sin", 1, Takes::kFloat},
    {"cos", 1, Takes::kFloat},
    {"expm1", 1, Takes::kFloat},
    {"log1p", 1, Takes::kFloat},
    {"tan", 1, Takes::kFloat},
    {"asin", 1, Takes::kFloat},
    {"acos", 1, Takes::kFloat},
    {"atan", 1, Takes::kFloat},
    {"sinh", 1, Takes::kFloat},
    {"cosh", 1, Takes::kFloat},
    {"asinh", 1, Takes::kFloat},
    {"acosh", 1, Takes::kFloat},
    {"atanh", 1, Takes::kFloat},
    {"tanh", 1, Takes::kFloat},
    {"erf", 1, Takes::kFloat},
    {"relu", 1, Takes::kNumber},
    {"sigmoid", 1, Takes::kFloat},
    {"silu", 1, Takes::kFloat},
    {"softplus", 1, Takes::kFloat},
    {"hard_swish", 1, Takes::kFloat},
    {"gelu", 1, Takes::kFloat},
    {"gelu_tanh", 1, Takes::kFloat},
    {"not", 1, Takes::kBool},
    {"is_nan", 1, Takes::kFloat, true},
    {"add", 2, Takes::kNumber},
    {"sub", 2, Takes::kNumber},
    {"mul", 2, Takes::kNumber},
    {"div", 2, Takes::kNumber},
    {"pow", 2, Takes::kFloat},
    {"min", 2, Takes::kNumber},
    {"max", 2, Takes::kNumber},
    {"mod", 2, Takes::kNumber},
    {"fmod", 2, Takes::kNumber},
    {"leaky_relu", 2, Takes::kFloat},
    {"quantize", 2, Takes::kFloat},
    {"equal", 2, Takes::kAny, true},
    {"less", 2, Takes::kNumber, true},
    {"less_or_equal", 2, Takes::kNumber, true},
    {"and", 2, Takes::kBool},
    {"or", 2, Takes::kBool},
    {"xor", 2, Takes::kBool},
    {"bitwise_and", 2, Takes::kInteger},
    {"bitwise_or", 2, Takes::kInteger},
    {"bitwise_xor", 2, Takes::kInteger},
    {"shift_left", 2, Takes::kInteger},
    {"shift_right", 2, Takes::kInteger},
    {"select", 3},
};
static_assert(std::size(kSignatures) == static_cast<int>(Function::kSelect) + 1);

const Signature& signature_of(Function function) { return kSignatures[static_cast<int>(function)]; }

bool accepts(Takes takes, DataType type) {
  return takes == Takes::kAny || (takes == Takes::kNumber && type != DataType::kBool) ||
         (takes == Takes::kInteger && type != DataType::kBool && !is_float(type)) ||
         (takes == Takes::kFloat && type == DataType::kFloat32) ||
         (takes == Takes::kBool && type == DataType::kBool);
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
