#include "compiler/passes/expression_fuser.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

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

/// The coefficients of 1, x, x² and x³.
using Cubic = std::array<double, 4>;

/// How deep GELU matching searches an expression. No exporter's GELU is nested deeper.
constexpr int kMaxGeluDepth = 6;

std::optional<Cubic> multiply(const std::optional<Cubic>& a, const std::optional<Cubic>& b) {
  Cubic product{};
  for (int i = 0; i < 16 && a && b; ++i) {
    const double term = (*a)[i / 4] * (*b)[i % 4];
    if (term != 0 && i / 4 + i % 4 > 3) {
      return std::nullopt;
    }
    product[(i / 4 + i % 4) % 4] += term;
  }
  return a && b ? std::optional(product) : std::nullopt;
}

/// Matches instruction `position` as a cubic polynomial in instruction `x`.
std::optional<Cubic> as_cubic(const Expression& code, int position, int x, int depth) {
  const Instruction& instruction = code[position];
  if (position == x || instruction.function == Function::kLiteral) {
    return position == x ? Cubic{0, 1} : Cubic{instruction.literal};
  }
  if (depth == 0 || operand_count(instruction.function) != 2) {
    return std::nullopt;
  }
  std::optional<Cubic> a = as_cubic(code, instruction.operands[0], x, depth - 1);
  const std::optional<Cubic> b = as_cubic(code, instruction.operands[1], x, depth - 1);
  if (!a || !b) {
    return std::nullopt;
  }
  switch (instruction.function) {
    case Function::kAdd:
      std::ranges::transform(*a, *b, a->begin(), std::plus());
      return a;
    case Function::kMul:
      return multiply(a, b);
    case Function::kDiv:
      return *b == Cubic{(*b)[0]} ? multiply(a, Cubic{1 / (*b)[0]}) : std::nullopt;
    case Function::kPow:
      return *b == Cubic{3} ? multiply(a, multiply(a, a)) : std::nullopt;
    default:
      return std::nullopt;
  }
}

struct Factors {
  double number = 1;
  std::vector<int> others;
};

void add_factors(const Expression& code, const Instruction& product, int depth, Factors& factors) {
  for (const int operand : {product.operands[0], product.operands[1]}) {
    if (code[operand].function == Function::kLiteral) {
      factors.number *= code[operand].literal;
    } else if (code[operand].function == Function::kMul && depth > 0) {
      add_factors(code, code[operand], depth - 1, factors);
    } else {
      factors.others.push_back(operand);
    }
  }
}

/// Returns kGelu or kGeluTanh if `x * gate / 2` computes that function.
std::optional<Function> gelu_of_gate(const Expression& code, const Instruction& gate, int x) {
  const auto is_about = [](const std::optional<Cubic>& found, const Cubic& wanted) {
    return found && std::ranges::equal(*found, wanted, [](double a, double b) {
             return std::abs(a - b) <= 1e-5 * b;
           });
  };
  for (int side = 0; side < 2 && gate.function == Function::kAdd; ++side) {
    const Instruction& curve = code[gate.operands[side]];
    if (operand_count(curve.function) != 1 ||
        as_cubic(code, gate.operands[1 - side], x, 0) != Cubic{1}) {
      continue;
    }
    const std::optional<Cubic> inner = as_cubic(code, curve.operands[0], x, kMaxGeluDepth);
    if (curve.function == Function::kErf && is_about(inner, {0, std::sqrt(0.5)})) {
      return Function::kGelu;
    }
    const double slope = std::sqrt(2 / M_PI);
    if (curve.function == Function::kTanh && is_about(inner, {0, slope, 0, 0.044715 * slope})) {
      return Function::kGeluTanh;
    }
  }
  return std::nullopt;
}

/// Returns one GELU instruction if `product`, whose operands are in `earlier`, completes the erf or
/// tanh form. Exporters group the factors and write the powers in many ways.
std::optional<Instruction> as_gelu(const Instruction& product, const Expression& earlier) {
  Factors factors;
  add_factors(earlier, product, 1, factors);
  if (factors.number != 0.5 || factors.others.size() != 2) {
    return std::nullopt;
  }
  const auto [x, gate] = std::minmax(factors.others[0], factors.others[1]);
  const std::optional<Function> gelu = gelu_of_gate(earlier, earlier[gate], x);
  return gelu ? std::optional(Instruction{*gelu, product.type, {x}}) : std::nullopt;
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
      positions.push_back(add(peephole(instruction)));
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

Instruction ExpressionFuser::peephole(const Instruction& instruction) const {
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
