#pragma once

#include <span>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// Fuses several expressions into one. It merges duplicate instructions and inputs, and replaces
/// patterns such as x * sigmoid(x) with one function. Methods return instruction indices.
class ExpressionFuser {
 public:
  int input(ValueId value, DataType type);
  int literal(double number, DataType type);
  /// Appends `expression`, whose input i is the instruction at `operands[i]`.
  int append(const Expression& expression, std::span<const int> operands);

  /// The graph values that the expression reads, in order of first use.
  const std::vector<ValueId>& inputs() const { return inputs_; }
  /// Returns the expression for instruction `result`, without dead instructions.
  Expression finish(int result) const;

 private:
  int add(Instruction instruction);
  Instruction peephole(const Instruction& instruction) const;

  std::vector<ValueId> inputs_;
  Expression instructions_;
};

}  // namespace framejet
