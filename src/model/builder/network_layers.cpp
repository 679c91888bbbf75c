#include <algorithm>

#include "compiler/onnx/resampling.hpp"
#include "framejet/error.hpp"
#include "model/builder/network_state.hpp"

namespace framejet {
namespace {

using Symbol = Network::Value;

int axis_of(const Builder& builder, ValueId x, int axis) {
  const int rank = builder.rank(x);
  if (axis < -rank || axis >= rank) {
    throw ModelError("a tensor of {} has no axis {}", to_string(builder.shape(x)), axis);
  }
  return axis < 0 ? axis + rank : axis;
}

Shape shape_of_rank_4(const Builder& builder, ValueId x) {
  if (builder.rank(x) != 4) {
    throw ModelError("it takes tensors of 4 dimensions, not {}", to_string(builder.shape(x)));
  }
  return builder.shape(x);
}

op::Pool pooling(op::Pool::Kind kind, const PoolOptions& options) {
  const int stride = options.stride.value_or(options.size);
  const std::array pad{options.padding, options.padding};
  return {kind, {{options.size, options.size}, {stride, stride}, {1, 1}, pad, pad}};
}

template <typename... More>
auto applying(Function function, More... more) {
  return [=](Builder& builder, ValueId x) { return builder.apply(function, {x, more...}); };
}

}  // namespace

template <typename Build>
Symbol Symbol::step(const std::string& name, Build build) const {
  state_->builder.set_name(name);
  try {
    return {state_, build(state_->builder, id_)};
  } catch (const ModelError& error) {
    // Errors from Graph already name the node.
    if (std::string_view(error.what()).find(fmt::format("'{}': ", name)) != std::string::npos) {
      throw;
    }
    throw ModelError("'{}': {}", name, error.what());
  }
}

Shape Symbol::shape() const { return state_->graph.shape(id_); }

Symbol Symbol::conv(const std::string& layer, const ConvOptions& options) const {
  return step(layer, [&](Builder& builder, ValueId x) {
    const ValueId weights = state_->weight(layer + ".weight");
    const Shape filter = shape_of_rank_4(builder, weights);
    const ValueId bias = state_->has_weight(layer + ".bias")
                             ? state_->weight(layer + ".bias")
                             : builder.expand(builder.scalar(0), {filter[0]});
    const std::array pad{options.padding, options.padding};
    const op::Window window{{static_cast<int>(filter[2]), static_cast<int>(filter[3])},
                            {options.stride, options.stride},
                            {options.dilation, options.dilation},
                            pad,
                            pad};
    return builder.add(op::Conv{window, options.groups}, {x, weights, bias});
  });
}

Symbol Symbol::linear(const std::string& layer) const {
  return step(layer, [&](Builder& builder, ValueId x) {
    const ValueId weights = state_->weight(layer + ".weight");
    return state_->has_weight(layer + ".bias")
               ? builder.linear(x, {weights, state_->weight(layer + ".bias")})
               : builder.matmul(x, builder.transpose(weights, {1, 0}));
  });
}

Symbol Symbol::batch_norm(const std::string& layer, float epsilon) const {
  return step(layer, [&](Builder& builder, ValueId x) {
    const auto part = [&](const char* suffix) { return state_->weight(layer + suffix); };
    return builder.batch_norm(
        x,
        {{part(".weight"), part(".bias")}, part(".running_mean"), part(".running_var"), epsilon});
  });
}

Symbol Symbol::layer_norm(const std::string& layer, float epsilon) const {
  return step(layer, [&](Builder& builder, ValueId x) {
    const ValueId scale = state_->weight(layer + ".weight");
    const ValueId shift =
        state_->has_weight(layer + ".bias") ? state_->weight(layer + ".bias") : builder.scalar(0);
    return builder.layer_norm(x, {scale, shift}, epsilon);
  });
}

Symbol Symbol::group_norm(const std::string& layer, int groups, float epsilon) const {
  return step(layer, [&](Builder& builder, ValueId x) {
    const Shape whole = builder.shape(x);
    if (whole.size() < 2 || groups < 1 || whole[1] % groups != 0) {
      throw ModelError("the channels of {} do not divide into {} groups", to_string(whole), groups);
    }
    const std::int64_t rows = whole[0] * groups;
    const ValueId grouped =
        builder.reshape(x, {rows, element_count(whole) / std::max<std::int64_t>(rows, 1)});
    const ValueId normal =
        builder.reshape(builder.add(op::Normalize{1, epsilon}, {grouped}), whole);
    const auto by_channel = [&](const char* suffix) {
      return builder.along_axis(state_->weight(layer + suffix), 1, builder.rank(x));
    };
    const ValueId scaled = builder.apply(Function::kMul, {normal, by_channel(".weight")});
    return builder.apply(Function::kAdd, {scaled, by_channel(".bias")});
  });
}

Symbol Symbol::attention(const Value& keys, const Value& values, int heads) const {
  return step("attention", [&](Builder& builder, ValueId x) {
    return builder.attention(x, state_->id_of(keys), state_->id_of(values), heads);
  });
}

Symbol Symbol::matmul(const Value& right) const {
  return step("matmul",
              [&](Builder& builder, ValueId x) { return builder.matmul(x, state_->id_of(right)); });
}

Symbol Symbol::softmax(int axis) const {
  return step("softmax", [&](Builder& builder, ValueId x) {
    return builder.add(op::Softmax{axis_of(builder, x, axis)}, {x});
  });
}

Symbol Symbol::mean(const std::vector<int>& axes) const {
  return step("mean", [&](Builder& builder, ValueId x) {
    op::Reduce mean{op::Reduce::Kind::kMean};
    Shape rest;
    for (int axis = 0; axis < builder.rank(x); ++axis) {
      if (std::ranges::any_of(axes, [&](int one) { return axis_of(builder, x, one) == axis; })) {
        mean.axes.push_back(axis);
      } else {
        rest.push_back(builder.shape(x)[axis]);
      }
    }
    return mean.axes.empty() ? x : builder.reshape(builder.add(mean, {x}), rest);
  });
}

Symbol Symbol::max_pool(const PoolOptions& options) const {
  return step("max_pool", [&](Builder& builder, ValueId x) {
    return builder.add(pooling(op::Pool::Kind::kMax, options), {x});
  });
}

Symbol Symbol::average_pool(const PoolOptions& options) const {
  return step("average_pool", [&](Builder& builder, ValueId x) {
    return builder.add(pooling(op::Pool::Kind::kAverageWithPadding, options), {x});
  });
}

Symbol Symbol::resize(std::int64_t height, std::int64_t width, Interpolation interpolation) const {
  using Mode = onnx::Resampling;
  const Mode mode =
      interpolation == Interpolation::kNearest
          ? Mode{Mode::Filter::kNearest, Mode::Mapping::kAsymmetric, Mode::Rounding::kDown}
          : Mode{Mode::Filter::kLinear, Mode::Mapping::kHalfPixel};
  return step("resize", [&](Builder& builder, ValueId x) {
    const Shape from = shape_of_rank_4(builder, x);
    const Shape to{from[0], from[1], height, width};
    if (element_count(to) == 0) {
      throw ModelError("a size of {}x{} holds nothing", height, width);
    }
    op::Resize resize;
    for (const int axis : {2, 3}) {
      const float scale = static_cast<float>(to[axis]) / static_cast<float>(from[axis]);
      if (to[axis] != from[axis]) {
        resize.axes.push_back(onnx::resampling_table(mode, {axis, from[axis], to[axis], scale}));
      }
    }
    return resize.axes.empty() ? x : builder.add(resize, {x});
  });
}

Symbol Symbol::relu() const { return step("relu", applying(Function::kRelu)); }
Symbol Symbol::sigmoid() const { return step("sigmoid", applying(Function::kSigmoid)); }
Symbol Symbol::tanh() const { return step("tanh", applying(Function::kTanh)); }
Symbol Symbol::silu() const { return step("silu", applying(Function::kSilu)); }
Symbol Symbol::gelu() const { return step("gelu", applying(Function::kGelu)); }
Symbol Symbol::hard_swish() const { return step("hard_swish", applying(Function::kHardSwish)); }
Symbol Symbol::exp() const { return step("exp", applying(Function::kExp)); }
Symbol Symbol::sqrt() const { return step("sqrt", applying(Function::kSqrt)); }

Symbol Symbol::leaky_relu(float slope) const {
  return step("leaky_relu", applying(Function::kLeakyRelu, double{slope}));
}

Symbol Symbol::clamp(float low, float high) const {
  return step("clamp", [&](Builder& builder, ValueId x) {
    return builder.clip(x, double{low}, double{high});
  });
}

Symbol Symbol::cast(DataType element) const {
  // The IR has no float16: the planner chooses how floats are stored.
  const DataType type = is_float(element) ? DataType::kFloat32 : element;
  return step("cast", [&](Builder& builder, ValueId x) { return builder.cast(x, type); });
}

Symbol Symbol::operator+(const Value& right) const {
  return step("add", applying(Function::kAdd, state_->id_of(right)));
}

Symbol Symbol::operator-(const Value& right) const {
  return step("sub", applying(Function::kSub, state_->id_of(right)));
}

Symbol Symbol::operator*(const Value& right) const {
  return step("mul", applying(Function::kMul, state_->id_of(right)));
}

Symbol Symbol::operator/(const Value& right) const {
  return step("div", applying(Function::kDiv, state_->id_of(right)));
}

Symbol Symbol::operator+(double right) const {
  return step("add", applying(Function::kAdd, right));
}
Symbol Symbol::operator-(double right) const {
  return step("sub", applying(Function::kSub, right));
}
Symbol Symbol::operator*(double right) const {
  return step("mul", applying(Function::kMul, right));
}
Symbol Symbol::operator/(double right) const {
  return step("div", applying(Function::kDiv, right));
}

Symbol Symbol::reshape(Shape to) const {
  return step("reshape", [&](Builder& builder, ValueId x) {
    if (const auto open = std::ranges::find(to, -1); open != to.end()) {
      *open = 1;
      *open = builder.size(x) / std::max<std::int64_t>(element_count(to), 1);
    }
    return builder.reshape(x, to);
  });
}

Symbol Symbol::permute(const std::vector<int>& order) const {
  return step("permute", [&](Builder& builder, ValueId x) {
    std::vector<int> axes = order;
    for (int& axis : axes) {
      axis = axis_of(builder, x, axis);
    }
    return builder.transpose(x, axes);
  });
}

Symbol Symbol::slice(int axis, std::int64_t start, std::int64_t count) const {
  return step("slice", [&](Builder& builder, ValueId x) {
    return builder.slice(x, {axis_of(builder, x, axis), start, count});
  });
}

Symbol Symbol::expand(const Shape& to) const {
  return step("expand", [&](Builder& builder, ValueId x) { return builder.expand(x, to); });
}

Symbol Symbol::concat(const std::vector<Value>& others, int axis) const {
  return step("concat", [&](Builder& builder, ValueId x) {
    std::vector<ValueId> parts{x};
    for (const Value& other : others) {
      parts.push_back(state_->id_of(other));
    }
    return builder.add(op::Concat{axis_of(builder, x, axis)}, parts);
  });
}

}  // namespace framejet
