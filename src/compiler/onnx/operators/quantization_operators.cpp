// Quantised operators, lowered to float arithmetic. A symmetric Q/DQ pair becomes
// Function::kQuantize, which lets an engine run the next layer in INT8.

#include <algorithm>
#include <cmath>
#include <functional>

#include "compiler/onnx/windows.hpp"
#include "compiler/quant/scales.hpp"

namespace framejet::onnx {
namespace {

using enum Function;

ValueId float_input(Call& call, int index) {
  return call.cast(call.input(index), DataType::kFloat32);
}

/// A scale or a zero point, shaped to broadcast along `axis` of a tensor of `rank`.
ValueId parameter_along(Call& call, int index, std::int64_t axis, int rank) {
  const ValueId parameter = float_input(call, index);
  if (call.size(parameter) == 1) {
    return call.reshape(parameter, {});
  }
  return call.rank(parameter) > 1 ? parameter
                                  : call.along_axis(parameter, resolve_axis(axis, rank), rank);
}

/// A scale or zero point for the first input, by the node's `axis` and `block_size` attributes.
ValueId own_parameter(Call& call, int index) {
  const Shape shape = call.shape(call.input(0));
  const int rank = call.rank(call.input(0));
  const std::int64_t given = call.integer("axis", 1);
  const std::int64_t block = call.integer("block_size", 0);
  if (block <= 0) {
    return parameter_along(call, index, given, rank);
  }
  const int axis = resolve_axis(given, rank);
  std::vector<std::int32_t> blocks(table_extent(shape[axis]));
  for (std::int64_t i = 0; i < shape[axis]; ++i) {
    blocks[i] = static_cast<std::int32_t>(i / block);
  }
  return call.pick(float_input(call, index), axis, blocks);
}

/// The node's scale, if it is per-tensor and the zero point is 0 for int8 or 128 for uint8.
std::optional<float> symmetric_scale(Call& call, DataType type) {
  const auto number = [&](int index) -> std::optional<float> {
    const ValueId x = call.input(index);
    return call.is_constant(x) && call.size(x) == 1
               ? std::optional(call.constant_number<float>(index))
               : std::nullopt;
  };
  const float scale = number(1).value_or(0);
  const std::optional<float> zero = call.has_input(2) ? number(2) : 0;
  const bool is_symmetric =
      (type == DataType::kInt8 && zero == 0) || (type == DataType::kUint8 && zero == 128);
  return is_symmetric && std::isnormal(scale) && scale > 0 ? std::optional(scale) : std::nullopt;
}

Outputs quantize(Call& call) {
  DataType type = call.type_attribute("output_dtype", DataType::kUint8);
  ValueId levels =
      call.apply(kRound, {call.apply(kDiv, {float_input(call, 0), own_parameter(call, 1)})});
  if (call.has_input(2)) {
    type = call.element(call.input(2));
    levels = call.apply(kAdd, {levels, own_parameter(call, 2)});
  }
  const ValueId result = call.cast(levels, type);  // The cast saturates.
  if (const std::optional<float> scale = symmetric_scale(call, type)) {
    call.quantized()[result] = {float_input(call, 0), *scale};
  }
  return {result};
}

Outputs dequantize(Call& call) {
  call.integer("output_dtype", 0);  // Ignored: the IR's only float type is float32.
  ValueId levels = float_input(call, 0);
  if (call.has_input(2)) {
    levels = call.apply(kSub, {levels, own_parameter(call, 2)});
  }
  const ValueId scale = own_parameter(call, 1);
  if (const auto pair = call.quantized().find(call.input(0));
      pair != call.quantized().end() &&
      pair->second.second == symmetric_scale(call, call.element(call.input(0)))) {
    return {call.add(quantize_op(pair->second.second), {pair->second.first})};
  }
  return {call.apply(kMul, {levels, scale})};
}

Outputs quantize_dynamically(Call& call) {
  const ValueId x = call.input(0);
  const ValueId flat = call.reshape(x, {call.size(x)});
  const auto bound = [&](Function function, op::Reduce::Kind kind) {
    return call.apply(function, {call.reshape(call.add(op::Reduce{kind, {0}}, {flat}), {}), 0.0});
  };
  const ValueId low = bound(kMin, op::Reduce::Kind::kMin);
  const ValueId range = call.apply(kSub, {bound(kMax, op::Reduce::Kind::kMax), low});
  const ValueId scale = call.apply(
      kSelect, {call.apply(kEqual, {range, 0.0}), 1.0, call.apply(kDiv, {range, 255.0})});
  const ValueId zero = call.apply(kRound, {call.apply(kDiv, {call.apply(kNeg, {low}), scale})});
  const ValueId levels =
      call.apply(kAdd, {call.apply(kRound, {call.apply(kDiv, {x, scale})}), zero});
  return {call.cast(levels, DataType::kUint8), scale, call.cast(zero, DataType::kUint8)};
}

/// Integer Conv and MatMul operands are divided by this, to keep their sums in float16's range.
constexpr double kHeadroom = 256;

/// `(input[index] - input[zero]) / kHeadroom`. The zero point may vary along `axis`.
ValueId centred_factor(Call& call, int index, int zero, std::int64_t axis) {
  ValueId x = float_input(call, index);
  if (call.has_input(zero)) {
    x = call.apply(kSub, {x, parameter_along(call, zero, axis, call.rank(x))});
  }
  return call.apply(kMul, {x, 1 / kHeadroom});
}

ValueId whole_sums(Call& call, ValueId sums) {
  return call.apply(kMul, {sums, kHeadroom * kHeadroom});
}

/// An upper bound on the sum of |factors| along `axes`, before the division by kHeadroom.
double largest_factor_total(Call& call, ValueId factors, const std::vector<int>& axes) {
  if (!call.is_constant(factors)) {
    double total = 255;
    for (const int axis : axes) {
      total *= static_cast<double>(call.shape(factors)[axis]);
    }
    return total;
  }
  const ValueId totals =
      call.add(op::Reduce{op::Reduce::Kind::kSum, axes}, {call.apply(kAbs, {factors})});
  double largest = 0;
  for (const float total : call.graph().constant(totals)->values<float>()) {
    largest = std::max(largest, total * kHeadroom);
  }
  return largest;
}

/// Float32 adds integers exactly up to 2^24. If a sum could exceed that, `first` is split into
/// digits of fewer bits, and the partial sums are combined in int32.
ValueId exact_sums(Call& call, ValueId first, double second_total,
                   const std::function<ValueId(ValueId)>& multiply) {
  int bits = 8;
  while (bits > 1 && ((1 << bits) - 1) * second_total > 0x1p24) {
    bits /= 2;
  }
  std::optional<ValueId> total;
  for (int place = 1; place < 256; place <<= bits) {
    const double base = 1 << bits;
    const ValueId digit = place * base < 256 ? call.apply(kFmod, {first, base / kHeadroom}) : first;
    ValueId sums =
        call.cast(call.apply(kRound, {whole_sums(call, multiply(digit))}), DataType::kInt32);
    if (total) {
      sums = call.apply(kAdd, {*total, call.apply(kMul, {sums, static_cast<double>(place)})});
    }
    total = sums;
    if (digit != first) {
      first = call.apply(kMul, {call.apply(kSub, {first, digit}), 1 / base});
    }
  }
  return total.value();
}

/// Requantises the sums of QLinearConv or QLinearMatMul, whose scales vary along the given axes.
ValueId requantize(Call& call, ValueId sums, std::int64_t first_axis, std::int64_t second_axis) {
  const int rank = call.rank(sums);
  const ValueId product = call.apply(kMul, {parameter_along(call, 1, first_axis, rank),
                                            parameter_along(call, 4, second_axis, rank)});
  const ValueId scale = call.apply(kDiv, {product, parameter_along(call, 6, first_axis, rank)});
  const ValueId levels = call.apply(kRound, {call.apply(kMul, {whole_sums(call, sums), scale})});
  return call.cast(call.apply(kAdd, {levels, parameter_along(call, 7, first_axis, rank)}),
                   call.element(call.input(7)));
}

Outputs matmul_integer(Call& call) {
  const ValueId a = centred_factor(call, 0, 2, -2);
  const ValueId b = centred_factor(call, 1, 3, -1);
  const double total =
      largest_factor_total(call, b, {resolve_axis(call.rank(b) > 1 ? -2 : 0, call.rank(b))});
  return {exact_sums(call, a, total, [&](ValueId digits) { return call.matmul(digits, b); })};
}

Outputs conv_integer(Call& call) {
  const ValueId image = centred_factor(call, 0, 2, 1);
  const ValueId weights = centred_factor(call, 1, 3, 0);
  std::vector<int> axes = identity_order(call.rank(weights));
  std::erase(axes, 0);
  return {exact_sums(call, image, largest_factor_total(call, weights, axes), [&](ValueId digits) {
    return convolve(call, digits, weights, std::nullopt);
  })};
}

Outputs qlinear_matmul(Call& call) {
  const ValueId a = centred_factor(call, 0, 2, -2);
  return {requantize(call, call.matmul(a, centred_factor(call, 3, 5, -1)), -2, -1)};
}

Outputs qlinear_conv(Call& call) {
  std::optional<ValueId> bias;
  if (call.has_input(8)) {
    bias = call.apply(kMul, {float_input(call, 8), 1 / (kHeadroom * kHeadroom)});
  }
  const ValueId image = centred_factor(call, 0, 2, 1);
  return {requantize(call, convolve(call, image, centred_factor(call, 3, 5, 0), bias), 1, 1)};
}

// onnxruntime's contrib operators, which its quantiser writes between QLinearConvs. Each is lowered
// to a float operator between a dequantisation and a quantisation.

/// Dequantises input `index`, whose scale and zero point are the next two inputs.
ValueId dequantized_input(Call& call, int index, std::int64_t axis = 0) {
  const ValueId centred =
      call.apply(kMul, {centred_factor(call, index, index + 2, axis), kHeadroom});
  return call.apply(kMul, {centred, parameter_along(call, index + 1, axis, call.rank(centred))});
}

/// Quantises by scale input `index`. The type is its zero point's, or else that of input `like`.
Outputs quantized_result(Call& call, ValueId x, int index, int like = 0) {
  ValueId levels = call.apply(kRound, {call.apply(kDiv, {x, parameter_along(call, index, 0, 0)})});
  if (call.has_input(index + 1)) {
    like = index + 1;
    levels = call.apply(kAdd, {levels, parameter_along(call, like, 0, 0)});
  }
  return {call.cast(levels, call.element(call.input(like)))};
}

template <Function kFunction>
Outputs qlinear_binary(Call& call) {
  const ValueId a = dequantized_input(call, 0);
  return quantized_result(call, call.apply(kFunction, {a, dequantized_input(call, 3)}), 6);
}

Outputs qlinear_sigmoid(Call& call) {
  return quantized_result(call, call.apply(kSigmoid, {dequantized_input(call, 0)}), 3);
}

Outputs qlinear_leaky_relu(Call& call) {
  const double slope = call.real("alpha", 0.01F);
  return quantized_result(call, call.apply(kLeakyRelu, {dequantized_input(call, 0), slope}), 3);
}

Outputs qlinear_softmax(Call& call) {
  const ValueId x = dequantized_input(call, 0);
  const Shape shape = call.shape(x);
  const int axis = resolve_axis(call.integer("axis", -1), call.rank(x));
  // Older opsets flatten all axes from `axis` on.
  const ValueId rows = call.integer("opset") < 13 ? call.merge_axes(x, axis, call.rank(x)) : x;
  const ValueId shares = call.add(op::Softmax{axis}, {rows});
  return quantized_result(call, call.reshape(shares, shape), 3);
}

Outputs qlinear_concat(Call& call) {
  std::vector<ValueId> parts;
  for (int index = 2; index < std::max(call.input_count(), 3); index += 3) {
    parts.push_back(dequantized_input(call, index));
  }
  const int axis = resolve_axis(call.integer("axis"), call.rank(parts[0]));
  return quantized_result(call, call.concat(parts, axis), 0, 2);
}

template <bool kIsGlobal>
Outputs qlinear_average_pool(Call& call) {
  if (call.flag("channels_last")) {
    throw ModelError("channels_last is not supported: save the model without optimising it");
  }
  FileNode plain{.type = kIsGlobal ? "GlobalAveragePool" : "AveragePool", .outputs = {"mean"}};
  const auto pass_on = [&]<typename T>(std::type_identity<T>, const char* name) {
    if (const std::optional<T> attribute = call.find<T>(name)) {
      plain.attributes[name] = *attribute;
    }
  };
  for (const char* name : {"kernel_shape", "pads", "strides"}) {
    pass_on(std::type_identity<Integers>(), name);
  }
  for (const char* name : {"ceil_mode", "count_include_pad"}) {
    pass_on(std::type_identity<std::int64_t>(), name);
  }
  pass_on(std::type_identity<std::string>(), "auto_pad");
  Call inner = call.nested(plain, {dequantized_input(call, 0)});
  const Operator& pool = *std::ranges::find(kIsGlobal ? reduction_operators() : pool_operators(),
                                            plain.type, &Operator::type);
  return quantized_result(call, pool.lower(inner)[0], 3);
}

Outputs quantized_gemm(Call& call) {
  const bool transposes_b = call.flag("transB");
  const auto matrix = [&](ValueId x, bool transposes) {
    return transposes ? call.transpose(x, {1, 0}) : x;
  };
  const ValueId a = matrix(dequantized_input(call, 0), call.flag("transA"));
  ValueId sums =
      call.matmul(a, matrix(dequantized_input(call, 3, transposes_b ? 0 : 1), transposes_b));
  if (call.has_input(6)) {
    const ValueId scale = call.apply(kMul, {float_input(call, 1), float_input(call, 4)});
    sums = call.apply(kAdd, {sums, call.apply(kMul, {float_input(call, 6), scale})});
  }
  sums = call.apply(kMul, {sums, call.real("alpha", 1)});
  return call.has_input(7) ? quantized_result(call, sums, 7) : Outputs{sums};
}

constexpr Operator kQuantizationOperators[] = {
    {"com.microsoft.DequantizeLinear", dequantize},
    {"com.microsoft.QGemm", quantized_gemm},
    {"com.microsoft.QLinearAdd", qlinear_binary<kAdd>},
    {"com.microsoft.QLinearAveragePool", qlinear_average_pool<false>},
    {"com.microsoft.QLinearConcat", qlinear_concat},
    {"com.microsoft.QLinearGlobalAveragePool", qlinear_average_pool<true>},
    {"com.microsoft.QLinearLeakyRelu", qlinear_leaky_relu},
    {"com.microsoft.QLinearMul", qlinear_binary<kMul>},
    {"com.microsoft.QLinearSigmoid", qlinear_sigmoid},
    {"com.microsoft.QLinearSoftmax", qlinear_softmax},
    {"com.microsoft.QuantizeLinear", quantize},
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize},
    {"DynamicQuantizeLinear", quantize_dynamically},
    {"MatMulInteger", matmul_integer},
    {"QLinearConv", qlinear_conv},
    {"QLinearMatMul", qlinear_matmul},
    {"QuantizeLinear", quantize},
};

}  // namespace

std::span<const Operator> quantization_operators() { return kQuantizationOperators; }

}  // namespace framejet::onnx
