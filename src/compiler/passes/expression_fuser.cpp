#include "compiler/passes/expression_fuser.hpp"

#include <algorithm>
#include <cmath>

namespace framejet {
namespace {

template <typename T, typename Equal>
int find_or_append(std::vector<T>& list, const T& entry, Equal equal) {
  const auto found =
      std::ranges::find_if(list, [&](const T& other) { return equal(other, entry); });
  if (found != list.end()) {
    return static_cast<int>(found - list.begin());
  }
  list.push_back(entry);
  return static_cast<int>(list.size()) - 1;
}

void renumber_operands(Instruction& instruction, const std::vector<int>& positions) {
  for (int i = 0; i < operand_count(instruction.function); ++i) {
    instruction.operands[i] = positions[instruction.operands[i]];
  }
}

}  // namespace

int ExpressionFuser::input(ValueId value, DataType type) {
  return add({Function::kInput, type, {find_or_append(inputs_, value, std::equal_to<>())}});
}

int ExpressionFuser::literal(double number, DataType type) {
  return add({Function::kLiteral, type, {}, number});
}

int ExpressionFuser::append(const Expression& expression, std::span<const int> operands) {
  std::vector<int> positions;
  for (Instruction instruction : expression) {
    if (instruction.function == Function::kInput) {
      positions.push_back(operands[instruction.operands[0]]);
    } else {
      renumber_operands(instruction, positions);
      positions.push_back(add(cheapen(instruction)));
    }
  }
  return positions.back();
}

Expression ExpressionFuser::finish(int result) const {
  std::vector<bool> needed(result + 1);
  needed[result] = true;
  for (int position = result; position >= 0; --position) {
    const Instruction& instruction = instructions_[position];
    for (int i = 0; needed[position] && i < operand_count(instruction.function); ++i) {
      needed[instruction.operands[i]] = true;
    }
  }
  Expression expression;
  std::vector<int> positions(result + 1);
  for (int position = 0; position <= result; ++position) {
    if (needed[position]) {
      positions[position] = static_cast<int>(expression.size());
      expression.push_back(instructions_[position]);
      renumber_operands(expression.back(), positions);
    }
  }
  return expression;
}

int ExpressionFuser::add(Instruction instruction) {
  return find_or_append(instructions_, instruction, [](const Instruction& a, const Instruction& b) {
    return a == b && std::signbit(a.literal) == std::signbit(b.literal);
  });
}

Instruction ExpressionFuser::cheapen(const Instruction& instruction) const {
  const int a = instruction.operands[0];
  const int b = instruction.operands[1];
  const auto is_sigmoid_of = [&](int position, int operand) {
    return instructions_[position].function == Function::kSigmoid &&
           instructions_[position].operands[0] == operand;
  };
  if (instruction.function == Function::kMul && (is_sigmoid_of(a, b) || is_sigmoid_of(b, a))) {
    return {Function::kSilu, instruction.type, {std::min(a, b)}};
  }
  if (instruction.function == Function::kPow && instructions_[b].function == Function::kLiteral &&
      instructions_[b].literal == 2) {
    return {Function::kMul, instruction.type, {a, a}};
  }
  return instruction.function == Function::kMul
             ? as_gelu(instruction, instructions_).value_or(instruction)
             : instruction;
}

}  // namespace framejet
