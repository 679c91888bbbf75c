// Convolutions, pools, matrix products and normalisations.

#include <algorithm>

#include "core/layout.hpp"
#include "graph/onnx/call.hpp"

namespace framejet::onnx {
namespace {

using enum Function;
using Pair = std::array<int, 2>;

enum class AutoPad { kNone, kValid, kSameUpper, kSameLower };

AutoPad read_auto_pad(Call& call) {
  constexpr std::string_view kWords[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
  return static_cast<AutoPad>(call.word("auto_pad", kWords));
}

/// 1 or 2, by the first input.
int spatial_rank(const Call& call) {
  const int rank = call.rank(call.input(0)) - 2;
  if (rank != 1 && rank != 2) {
    throw ModelError("it slides over {} dimensions; 1 and 2 are supported", rank);
  }
  return rank;
}

/// A one-dimensional window is a two-dimensional one over a single row.
ValueId as_image(Call& call, ValueId x) {
  const Shape shape = call.shape(x);
  if (call.rank(x) != spatial_rank(call) + 2) {
    throw ModelError("weights of {} do not fit its input", to_string(shape));
  }
  return shape.size() == 3 ? call.reshape(x, {shape[0], shape[1], 1, shape[2]}) : x;
}

ValueId from_image(Call& call, ValueId x) {
  const Shape shape = call.shape(x);
  return spatial_rank(call) == 1 ? call.reshape(x, {shape[0], shape[1], shape[3]}) : x;
}

int small_number(std::string_view name, std::int64_t number, int least) {
  if (number < least || number > op::kMaxWindowNumber) {
    throw ModelError("its '{}' has {}, which is outside {} to {}", name, number, least,
                     op::kMaxWindowNumber);
  }
  return static_cast<int>(number);
}

/// The `part`th of `parts` runs in a list that has one number for each spatial axis in each run.
/// `least` is also the default.
Pair read_pair(Call& call, std::string_view name, int least, int part = 0, int parts = 1) {
  const int rank = spatial_rank(call);
  const Integers list = call.find<Integers>(name).value_or(Integers(rank * parts, least));
  if (std::ssize(list) != rank * parts) {
    throw ModelError("its '{}' has {} numbers, not {}", name, list.size(), rank * parts);
  }
  Pair pair{least, least};
  for (int i = 0; i < rank; ++i) {
    pair[2 - rank + i] = small_number(name, list[part * rank + i], least);
  }
  return pair;
}

/// Without automatic padding.
op::Window read_window(Call& call, std::optional<ValueId> weights) {
  op::Window window{read_pair(call, "kernel_shape", 1), read_pair(call, "strides", 1),
                    read_pair(call, "dilations", 1), read_pair(call, "pads", 0, 0, 2),
                    read_pair(call, "pads", 0, 1, 2)};
  if (weights) {
    const Shape shape = call.shape(*weights);
    window.size = {small_number("kernel_shape", shape[2], 1),
                   small_number("kernel_shape", shape[3], 1)};
  }
  return window;
}

int reach_of(const op::Window& window, int side) {
  return (window.size[side] - 1) * window.dilation[side] + 1;
}

void share_padding(op::Window& window, int side, std::int64_t total, AutoPad mode) {
  const std::int64_t half = total >> 1;  // Rounds down also where it is negative.
  window.pad_before[side] = static_cast<int>(mode == AutoPad::kSameUpper ? half : total - half);
  window.pad_after[side] = static_cast<int>(total - window.pad_before[side]);
}

op::Window padded_window(Call& call, ValueId image, std::optional<ValueId> weights = {}) {
  op::Window window = read_window(call, weights);
  const AutoPad mode = read_auto_pad(call);
  for (int side = 0; side < 2 && mode != AutoPad::kNone; ++side) {
    const std::int64_t extent = call.shape(image)[2 + side];
    const std::int64_t last_start = round_up(extent, window.stride[side]) - window.stride[side];
    const std::int64_t total =
        std::max<std::int64_t>(last_start + reach_of(window, side) - extent, 0);
    share_padding(window, side, mode == AutoPad::kValid ? 0 : total, mode);
  }
  return window;
}

ValueId convolve(Call& call, const op::Conv& op, ValueId image, ValueId weights) {
  const ValueId bias =
      call.has_input(2) ? call.input(2) : call.expand(call.scalar(0), {call.shape(weights)[0]});
  return from_image(call, call.add(op, {image, weights, bias}));
}

Outputs conv(Call& call) {
  const ValueId image = as_image(call, call.input(0));
  const ValueId weights = as_image(call, call.input(1));
  const int groups = small_number("group", call.integer("group", 1), 1);
  return {convolve(call, {padded_window(call, image, weights), groups}, image, weights)};
}

/// Follows each element along the height and the width with `stride - 1` zeros.
ValueId spread_out(Call& call, ValueId image, const Pair& stride) {
  if (stride == Pair{1, 1}) {
    return image;
  }
  const Shape s = call.shape(image);
  const ValueId apart = call.reshape(image, {s[0], s[1], s[2], 1, s[3], 1});
  const op::Pad zeros{Shape(6), {0, 0, 0, stride[0] - 1, 0, stride[1] - 1}};
  return call.reshape(call.add(zeros, {apart}), {s[0], s[1], s[2] * stride[0], s[3] * stride[1]});
}

/// From [in, out / groups, height, width] to a convolution's, turned by half a circle.
ValueId transposed_weights(Call& call, ValueId weights, int groups) {
  const Shape s = call.shape(weights);
  ValueId result = call.reshape(weights, {groups, s[0] / groups, s[1], s[2] * s[3]});
  result = call.slice(result, {3, s[2] * s[3] - 1, s[2] * s[3], -1});
  return call.reshape(call.transpose(result, {0, 2, 1, 3}),
                      {groups * s[1], s[0] / groups, s[2], s[3]});
}

/// A convolution over the input with zeros between its elements.
Outputs conv_transpose(Call& call) {
  const ValueId input = as_image(call, call.input(0));
  const ValueId weights = as_image(call, call.input(1));
  const int groups = small_number("group", call.integer("group", 1), 1);
  op::Window given = read_window(call, weights);
  const AutoPad mode = read_auto_pad(call);
  const Pair extra = read_pair(call, "output_padding", 0);
  const bool has_size = call.find<Integers>("output_shape").has_value();
  const Pair size = read_pair(call, "output_shape", 1);

  ValueId image = spread_out(call, input, given.stride);
  op::Window window{given.size, {1, 1}, given.dilation};
  for (const int side : {0, 1}) {
    const std::int64_t extent = call.shape(image)[2 + side];
    const int reach = reach_of(given, side);
    if (has_size || mode >= AutoPad::kSameUpper) {
      const std::int64_t full = extent - given.stride[side] + reach + extra[side];
      const std::int64_t excess = full - (has_size ? size[side] : extent);
      share_padding(given, side, std::max<std::int64_t>(excess, 0), mode);
      given.pad_after[side] += static_cast<int>(std::min<std::int64_t>(excess, 0));
    }
    const int before = reach - 1 - given.pad_before[side];
    const int after = reach - given.stride[side] - given.pad_after[side] + extra[side];
    window.pad_before[side] = std::max(before, 0);
    window.pad_after[side] = std::max(after, 0);
    const std::int64_t cut = std::max(-before, 0);
    image = call.slice(image, {2 + side, cut, extent - cut - std::max(-after, 0)});
  }
  return {convolve(call, {window, groups}, image, transposed_weights(call, weights, groups))};
}

Outputs pool(Call& call, op::Pool::Kind kind) {
  // Every 8-bit integer is exact as a float.
  const DataType type = call.element(call.input(0));
  const ValueId x =
      size_bytes(type) == 1 ? call.cast(call.input(0), DataType::kFloat32) : call.input(0);
  const ValueId image = as_image(call, x);
  const op::Pool op{kind, padded_window(call, image), call.flag("ceil_mode")};
  return {call.cast(from_image(call, call.add(op, {image})), type)};
}

Outputs max_pool(Call& call) { return pool(call, op::Pool::Kind::kMax); }

Outputs average_pool(Call& call) {
  using Kind = op::Pool::Kind;
  return pool(call, call.flag("count_include_pad") ? Kind::kAverageWithPadding : Kind::kAverage);
}

Outputs matrix_product(Call& call) { return {call.matmul(call.input(0), call.input(1))}; }

Outputs gemm(Call& call) {
  const auto matrix = [&](int index, std::string_view flag) {
    return call.transpose(call.input(index),
                          call.flag(flag) ? std::vector{1, 0} : std::vector{0, 1});
  };
  const auto times = [&](ValueId x, double factor) {
    return factor == 1 ? x : call.apply(kMul, {x, factor});
  };
  const ValueId a = matrix(0, "transA");
  const ValueId product = times(call.matmul(a, matrix(1, "transB")), call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  return {call.has_input(2) ? call.apply(kAdd, {product, times(call.input(2), beta)}) : product};
}

double read_epsilon(Call& call) { return call.real("epsilon", 1e-5F); }

Outputs batch_normalization(Call& call) {
  if (call.flag("training_mode") || !call.flag("spatial", true)) {
    throw ModelError("it is for training or not spatial: export the model in evaluation mode");
  }
  return {call.batch_norm(
      call.input(0),
      {{call.input(1), call.input(2)}, call.input(3), call.input(4), read_epsilon(call)})};
}

/// Normalises the first input along the last axis of `rows`, which is another shape for it.
ValueId normalize_rows(Call& call, const Shape& rows) {
  const op::Normalize op{static_cast<int>(rows.size() - 1), static_cast<float>(read_epsilon(call))};
  return call.reshape(call.add(op, {call.reshape(call.input(0), rows)}), call.shape(call.input(0)));
}

/// The axes from the attribute `axis` to the last.
std::vector<int> trailing_axes(Call& call) {
  const int rank = call.rank(call.input(0));
  std::vector<int> axes = resolve_axes({}, rank);
  axes.erase(axes.begin(), axes.begin() + resolve_axis(call.integer("axis", -1), rank));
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
    if (call.shape(vector) == Shape{groups}) {  // Opset 18 has one number for each group.
      vector = call.expand(call.along_axis(vector, 0, 2), {groups, channels / groups});
    }
    return call.along_axis(vector, 1, rank);
  };
  const ValueId normal =
      normalize_rows(call, {shape[0], groups, extent_product(shape, 1, rank) / groups});
  const ValueId scaled = call.apply(kMul, {normal, by_channel(call.input(1))});
  return {call.apply(kAdd, {scaled, by_channel(call.input(2))})};
}

constexpr Operator kLayerOperators[] = {
    {"AveragePool", average_pool},
    {"BatchNormalization", batch_normalization},
    {"Conv", conv},
    {"ConvTranspose", conv_transpose},
    {"Gemm", gemm},
    {"GroupNormalization",
     [](Call& call) { return normalize_groups(call, call.integer("num_groups")); }},
    {"InstanceNormalization", [](Call& call) { return normalize_groups(call, {}); }},
    {"LayerNormalization", layer_normalization},
    {"MatMul", matrix_product},
    {"MaxPool", max_pool},
    {"RMSNormalization", rms_normalization},
};

}  // namespace

std::span<const Operator> layer_operators() { return kLayerOperators; }

}  // namespace framejet::onnx
