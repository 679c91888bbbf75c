#pragma once

#include <span>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// Builds one expression out of several. It shares equal instructions and equal inputs, and spells
/// known patterns with their cheaper function. Its methods return positions of instructions.
class ExpressionFuser {
 public:
  int input(ValueId value, DataType type);
  int literal(double number, DataType type);
  /// Appends `expression`, whose input i is the instruction at `operands[i]`.
  int append(const Expression& expression, std::span<const int> operands);

  /// In the order in which they were first named.
  const std::vector<ValueId>& inputs() const { return inputs_; }
  /// The instructions that `result` needs.
  Expression finish(int result) const;

 private:
  int add(Instruction instruction);
  Instruction cheapen(const Instruction& instruction) const;

  std::vector<ValueId> inputs_;
  Expression instructions_;
};

}  // namespace framejet
