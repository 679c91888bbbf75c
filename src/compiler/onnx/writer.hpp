#pragma once

#include <string>
#include <vector>

#include "compiler/ir/expression.hpp"
#include "compiler/onnx/file.hpp"

namespace framejet::onnx {

/// A tensor's name in a File.
using Name = std::string;

/// False for a function that OpenVINO lacks, or supports only in 32 bits.
bool can_write(const Instruction& instruction);

/// Appends nodes and initializers to a File, and generates unique names for them.
class Writer {
 public:
  explicit Writer(File& file) : file_(file) {}

  Name node(std::string type, std::vector<Name> inputs, Attributes attributes = {});
  std::vector<Name> node_with_outputs(int count, std::string type, std::vector<Name> inputs,
                                      Attributes attributes);

  Name constant(const Tensor& tensor);
  Name scalar(double number, DataType type);
  Name list(const Integers& numbers) {
    return constant(Tensor::of({std::ssize(numbers)}, numbers));
  }

  Name expression(const Expression& expression, const std::vector<Name>& inputs);

 private:
  Name new_name() { return "t" + std::to_string(names_++); }

  File& file_;
  int names_ = 0;
};

}  // namespace framejet::onnx
