// Matrix products and normalisations.

#include <algorithm>

#include "compiler/onnx/call.hpp"

namespace framejet::onnx {
namespace {

using enum Function;

Outputs matrix_product(Call& call) { return {call.matmul(call.input(0), call.input(1))}; }

Outputs gemm(Call& call) {
  const auto matrix = [&](int index, std::string_view flag) {
    const ValueId x = call.input(index);
    return call.flag(flag) && call.rank(x) > 1
               ? call.move_axis(x, call.rank(x) - 1, call.rank(x) - 2)
               : x;
  };
  const auto times = [&](ValueId x, double factor) {
    return factor == 1 ? x : call.apply(kMul, {x, factor});
  };
  const ValueId a = matrix(0, "transA");
  const ValueId product = times(call.matmul(a, matrix(1, "transB")), call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  return {call.has_input(2) && beta != 0 ? call.apply(kAdd, {product, times(call.input(2), beta)})
                                         : product};
}

double read_epsilon(Call& call) { return call.real("epsilon", 1e-5F); }

/// BatchNormalization in training mode, which timm also uses for weight standardisation. The extra
/// outputs are the updated running statistics.
Outputs normalize_by_batch(Call& call, BatchNorm norm) {
  const ValueId x = call.input(0);
  const Shape channels{call.shape(x)[resolve_axis(1, call.rank(x))]};
  op::Reduce average{op::Reduce::Kind::kMean, identity_order(call.rank(x))};
  std::erase(average.axes, 1);
  const ValueId mean = call.add(average, {x});
  const ValueId centred = call.apply(kSub, {x, mean});
  const ValueId variance = call.add(average, {call.apply(kMul, {centred, centred})});

  const double momentum = call.real("momentum", 0.9F);
  const auto updated = [&](ValueId running, ValueId found) {
    return call.apply(kAdd, {call.apply(kMul, {running, momentum}),
                             call.apply(kMul, {call.reshape(found, channels), 1 - momentum})});
  };
  const ValueId running_mean = updated(norm.mean, mean);
  const ValueId running_variance = updated(norm.variance, variance);
  norm.mean = call.scalar(0);
  norm.variance = call.reshape(variance, channels);
  return {call.batch_norm(centred, norm), running_mean, running_variance};
}

Outputs batch_normalization(Call& call) {
  if (!call.flag("spatial", true)) {
    throw ModelError("it is not spatial: export the model with opset 9 or later");
  }
  const BatchNorm norm{
      {call.input(1), call.input(2)}, call.input(3), call.input(4), read_epsilon(call)};
  const bool trains = call.flag("training_mode", call.opset() < 14 && call.has_output(1));
  return trains ? normalize_by_batch(call, norm) : Outputs{call.batch_norm(call.input(0), norm)};
}

/// Reshapes the first input to `rows`, normalises along the last axis, and restores the shape.
ValueId normalize_rows(Call& call, const Shape& rows) {
  const op::Normalize op{static_cast<int>(rows.size() - 1), static_cast<float>(read_epsilon(call))};
  return call.reshape(call.add(op, {call.reshape(call.input(0), rows)}), call.shape(call.input(0)));
}

std::vector<int> trailing_axes(Call& call) {
  std::vector<int> axes = identity_order(call.rank(call.input(0)));
  axes.erase(axes.begin(), axes.begin() + call.axis(-1));
  return axes;
}

ValueId trailing_mean(Call& call, ValueId x) {
  return call.add(op::Reduce{op::Reduce::Kind::kMean, trailing_axes(call)}, {x});
}

ValueId root_mean_square(Call& call, ValueId x) {
  const ValueId mean = trailing_mean(call, call.apply(kMul, {x, x}));
  return call.apply(kSqrt, {call.apply(kAdd, {mean, read_epsilon(call)})});
}

Outputs layer_normalization(Call& call) {
  const ValueId x = call.input(0);
  const int first = trailing_axes(call)[0];
  Shape rows = call.shape(x);
  rows[first] = extent_product(rows, first, call.rank(x));
  rows.resize(first + 1);
  ValueId result = call.apply(kMul, {normalize_rows(call, rows), call.input(1)});
  if (call.has_input(2)) {
    result = call.apply(kAdd, {result, call.input(2)});
  }
  if (call.output_count() == 1) {
    return {result};
  }
  const ValueId mean = trailing_mean(call, x);
  return {result, mean,
          call.apply(kDiv, {1.0, root_mean_square(call, call.apply(kSub, {x, mean}))})};
}

Outputs rms_normalization(Call& call) {
  const ValueId x = call.input(0);
  return {call.apply(kMul, {call.apply(kDiv, {x, root_mean_square(call, x)}), call.input(1)})};
}

Outputs normalize_groups(Call& call, std::optional<std::int64_t> group_count) {
  const Shape shape = call.shape(call.input(0));
  const int rank = call.rank(call.input(0));
  const std::int64_t channels = shape[resolve_axis(1, rank)];
  const std::int64_t groups = group_count.value_or(channels);
  if (groups < 1 || channels % groups != 0) {
    throw ModelError("{} channels do not divide into {} groups", channels, groups);
  }
  const auto by_channel = [&](ValueId vector) {
    if (call.shape(vector) == Shape{groups}) {  // Opset 18 has a scale and bias for each group.
      vector = call.expand(call.along_axis(vector, 0, 2), {groups, channels / groups});
    }
    return call.along_axis(vector, 1, rank);
  };
  const ValueId normal =
      normalize_rows(call, {shape[0], groups, extent_product(shape, 1, rank) / groups});
  const ValueId scaled = call.apply(kMul, {normal, by_channel(call.input(1))});
  return {call.apply(kAdd, {scaled, by_channel(call.input(2))})};
}

Outputs mean_variance_normalization(Call& call) {
  const ValueId x = call.input(0);
  const Integers listed = call.find<Integers>("axes").value_or(Integers{0, 2, 3});
  op::Reduce mean{
      op::Reduce::Kind::kMean,
      resolve_axes(listed.empty() ? std::nullopt : std::optional(listed), call.rank(x))};
  std::ranges::sort(mean.axes);
  const ValueId centred = call.apply(kSub, {x, call.add(mean, {x})});
  const ValueId deviation =
      call.apply(kSqrt, {call.add(mean, {call.apply(kMul, {centred, centred})})});
  return {call.apply(kDiv, {centred, call.apply(kAdd, {deviation, call.real("epsilon", 1e-9F)})})};
}

constexpr Operator kLayerOperators[] = {
    {"BatchNormalization", batch_normalization},
    {"Gemm", gemm},
    {"GroupNormalization",
     [](Call& call) { return normalize_groups(call, call.integer("num_groups")); }},
    {"InstanceNormalization", [](Call& call) { return normalize_groups(call, {}); }},
    {"LayerNormalization", layer_normalization},
    {"MatMul", matrix_product},
    {"MeanVarianceNormalization", mean_variance_normalization},
    {"RMSNormalization", rms_normalization},
};

}  // namespace

std::span<const Operator> layer_operators() { return kLayerOperators; }

}  // namespace framejet::onnx
