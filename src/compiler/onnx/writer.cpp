#include "compiler/onnx/writer.hpp"

#include <algorithm>

#include "base/tensor/convert.hpp"
#include "framejet/error.hpp"

namespace framejet::onnx {
namespace {

/// Converts a Function's name to camel case, which is ONNX's name for most of them.
std::string operator_type(Function function) {
  std::string type;
  bool starts_word = true;
  for (const char letter : name_of(function)) {
    if (letter != '_') {
      type += starts_word ? static_cast<char>(letter - 'a' + 'A') : letter;
    }
    starts_word = letter == '_';
  }
  return type;
}

Name write_cast(Writer& writer, Name x, DataType from, DataType to) {
  if (to == DataType::kBool && from != to) {
    return writer.node("Not", {writer.node("Equal", {x, writer.scalar(0, from)})});
  }
  if (is_float(from) && size_bytes(to) == 1) {  // kCast saturates; ONNX's Cast need not.
    const double low = to == DataType::kInt8 ? -128 : 0;
    x = writer.node("Clip", {x, writer.scalar(low, from), writer.scalar(low + 255, from)});
  }
  x = writer.node("Cast", {x}, {{"to", type_code(to)}});
#ifdef __aarch64__
  // OpenVINO for ARM merges the cast into the next operator, which may then compute in integers.
  if (!is_float(from) && is_float(to)) {
    x = writer.node("Floor", {x});
  }
#endif
  return x;
}

Name write_remainder(Writer& writer, const std::vector<Name>& operands) {
  return writer.node("Mod", operands, {{"fmod", 1}});
}

/// fmod that returns x where |x| < |y|, since OpenVINO's Mod gives NaN for an infinite y.
Name write_float_remainder(Writer& writer, const std::vector<Name>& operands) {
  const Name is_smaller =
      writer.node("Less", {writer.node("Abs", {operands[0]}), writer.node("Abs", {operands[1]})});
  return writer.node("Where", {is_smaller, operands[0], write_remainder(writer, operands)});
}

Name write_floored_remainder(Writer& writer, const std::vector<Name>& operands) {
  const Name rest = write_float_remainder(writer, operands);
  const Name agreement = writer.node("Mul", {rest, writer.node("Sign", {operands[1]})});
  const Name is_opposed = writer.node("Less", {agreement, writer.scalar(0, DataType::kFloat32)});
  return writer.node("Where", {is_opposed, writer.node("Add", {rest, operands[1]}), rest});
}

Name write_fake_quantize(Writer& writer, const Name& x, const Name& scale) {
  const Name levels = writer.node("Round", {writer.node("Div", {x, scale})});
  const Name low = writer.scalar(-128, DataType::kFloat32);
  const Name high = writer.scalar(127, DataType::kFloat32);
  return writer.node("Mul", {writer.node("Clip", {levels, low, high}), scale});
}

/// `type` is the type of the last operand.
Name write_function(Writer& writer, Function function, DataType type, const std::vector<Name>& x) {
  switch (function) {
    case Function::kSilu:
      return writer.node("Mul", {x[0], writer.node("Sigmoid", x)});
#ifdef __aarch64__
    case Function::kSoftplus: {  // OpenVINO's own for ARM is off by 4e-4 near 0.
      const Name tail = writer.node("Log", {writer.node("Sigmoid", {writer.node("Abs", x)})});
      return writer.node("Sub", {writer.node("Relu", x), tail});
    }
#endif
    case Function::kGeluTanh:
      return writer.node("Gelu", x, {{"approximate", std::string("tanh")}});
    case Function::kIsNan:
      return writer.node("IsNaN", x);
    case Function::kSelect:
      return writer.node("Where", x);
    case Function::kFmod:
      return is_float(type) ? write_float_remainder(writer, x) : write_remainder(writer, x);
    case Function::kMod:  // ONNX has floored Mod only for integers.
      return is_float(type) ? write_floored_remainder(writer, x) : writer.node("Mod", x);
    case Function::kDiv:  // OpenVINO floors integer quotients, so subtract the remainder first.
      return writer.node(
          "Div",
          {is_float(type) ? x[0] : writer.node("Sub", {x[0], write_remainder(writer, x)}), x[1]});
    case Function::kLeakyRelu:
      return writer.node("PRelu", x);
    case Function::kQuantize:
      return write_fake_quantize(writer, x[0], x[1]);
    default:
      return writer.node(operator_type(function), x);
  }
}

}  // namespace

bool can_write(const Instruction& instruction) {
  using enum Function;
  constexpr Function kLacking[] = {kExpm1,      kLog1p,     kBitwiseAnd, kBitwiseOr,
                                   kBitwiseXor, kShiftLeft, kShiftRight};
  return std::ranges::count(kLacking, instruction.function) == 0;
}

Name Writer::node(std::string type, std::vector<Name> inputs, Attributes attributes) {
  return node_with_outputs(1, std::move(type), std::move(inputs), std::move(attributes))[0];
}

std::vector<Name> Writer::node_with_outputs(int count, std::string type, std::vector<Name> inputs,
                                            Attributes attributes) {
  std::vector<Name> outputs(count);
  std::ranges::generate(outputs, [&] { return new_name(); });
  file_.nodes.push_back(
      {outputs[0], std::move(type), std::move(inputs), outputs, std::move(attributes)});
  return outputs;
}

Name Writer::constant(const Tensor& tensor) {
  return file_.initializers.emplace(new_name(), tensor).first->first;
}

Name Writer::scalar(double number, DataType type) { return constant(scalar_tensor(number, type)); }

Name Writer::expression(const Expression& expression, const std::vector<Name>& inputs) {
  std::vector<Name> made;
  for (const Instruction& instruction : expression) {
    if (!can_write(instruction)) {
      throw ModelError("{} cannot be written as ONNX", name_of(instruction.function));
    }
    std::vector<Name> operands;
    DataType type = instruction.type;
    for (int i = 0; i < operand_count(instruction.function); ++i) {
      operands.push_back(made[instruction.operands[i]]);
      type = expression[instruction.operands[i]].type;
    }
    switch (instruction.function) {
      case Function::kInput:
        made.push_back(inputs[instruction.operands[0]]);
        break;
      case Function::kLiteral:
        made.push_back(scalar(instruction.literal, type));
        break;
      case Function::kCast:
        made.push_back(write_cast(*this, operands[0], type, instruction.type));
        break;
      default:
        made.push_back(write_function(*this, instruction.function, type, operands));
    }
  }
  return made.back();
}

}  // namespace framejet::onnx
