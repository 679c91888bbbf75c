#include <algorithm>
#include <cmath>

#include "compiler/onnx/windows.hpp"

namespace framejet::onnx {
namespace {

using enum Function;
using Pooling = op::Pool::Kind;

ValueId pool_over(Call& call, Pooling kind, ValueId x, const WindowNd& window, bool round_up) {
  const auto planes = [&](ValueId image, const Window1d& down, const Window1d& across) {
    return call.add(op::Pool{kind, window_2d(down, across), round_up}, {image});
  };
  if (window.size() == 1) {
    return call.at(planes(call.unsqueeze(x, 2), {}, window[0]), 2, 0);
  }
  if (window.size() == 2) {
    return planes(x, window[0], window[1]);
  }
  // 3-D max and average pooling are separable: first height and width, then depth.
  const Shape s = call.shape(x);
  const ValueId layers =
      planes(call.reshape(x, {s[0], s[1] * s[2], s[3], s[4]}), window[1], window[2]);
  const Shape p = call.shape(layers);
  const ValueId result =
      planes(call.reshape(layers, {s[0], s[1], s[2], p[2] * p[3]}), window[0], {});
  return call.reshape(result, {s[0], s[1], call.shape(result)[2], p[2], p[3]});
}

/// Extends the end padding to cover the extra windows that ceil_mode gave `pooled`.
WindowNd covering(Call& call, WindowNd window, ValueId pooled) {
  for (std::size_t i = 0; i < window.size(); ++i) {
    Window1d& dim = window[i];
    const std::int64_t end = (call.shape(pooled)[2 + i] - 1) * dim.stride + dim.reach();
    const std::int64_t beyond = end - dim.before - call.shape(call.input(0))[2 + i];
    dim.after = window_number("pads", std::max<std::int64_t>(dim.after, beyond), 0);
  }
  return window;
}

/// MaxPool's Indices output: the flat index in `x` of each window's first maximum.
ValueId maximum_positions(Call& call, ValueId x, const WindowNd& window, bool is_column_major) {
  Shape plane = call.shape(x);
  const Shape planes{plane[0], plane[1]};
  plane[0] = plane[1] = 1;
  std::vector<int> order = identity_order(call.rank(x));
  if (is_column_major) {
    std::ranges::reverse(plane);
    std::ranges::reverse(order);
  }
  const std::int64_t size = element_count(plane);
  const ValueId numbers = call.transpose(call.reshape(call.arange(size), plane), order);
  const ValueId taps =
      call.add(op::Reduce{op::Reduce::Kind::kArgMax, {2}}, {unfold(call, x, window, -HUGE_VAL)});
  const ValueId within = call.add(op::Gather{2}, {unfold(call, numbers, window, 0), taps});

  Shape by_plane = planes;
  by_plane.resize(call.rank(x), 1);
  const ValueId starts =
      call.apply(kMul, {call.arange(element_count(planes)), static_cast<double>(size)});
  return call.apply(kAdd, {call.at(within, 2, 0), call.reshape(starts, by_plane)});
}

Outputs max_pool(Call& call) {
  // op::Pool takes floats, which hold every 8-bit integer exactly.
  const DataType type = call.element(call.input(0));
  const ValueId x =
      size_bytes(type) == 1 ? call.cast(call.input(0), DataType::kFloat32) : call.input(0);
  const WindowNd window = read_padded_window(call, x);
  const ValueId pooled = pool_over(call, Pooling::kMax, x, window, call.flag("ceil_mode"));
  const bool is_column_major = call.flag("storage_order");
  Outputs outputs{call.cast(pooled, type)};
  if (call.output_count() > 1) {
    outputs.push_back(maximum_positions(call, x, covering(call, window, pooled), is_column_major));
  }
  return outputs;
}

Outputs average_pool(Call& call) {
  const ValueId x = call.input(0);
  const Pooling kind =
      call.flag("count_include_pad") ? Pooling::kAverageWithPadding : Pooling::kAverage;
  const WindowNd window = read_padded_window(call, x);
  const ValueId pooled = pool_over(call, kind, x, window, call.flag("ceil_mode"));
  // PyTorch never counts the elements that ceil_mode adds beyond the padding. For dilated average
  // pools, which PyTorch lacks, ONNX's tests count those elements as padding.
  const bool is_dilated =
      std::ranges::any_of(window, [](const Window1d& dim) { return dim.dilation > 1; });
  return {is_dilated ? pool_over(call, kind, x, covering(call, window, pooled), false) : pooled};
}

/// `sum(|x|^p)^(1/p)`, where the callback `sum` adds up the powers.
template <typename Sum>
ValueId p_norm(Call& call, const Sum& sum) {
  const auto p = static_cast<double>(call.integer("p", 2));
  const ValueId powers = call.apply(kPow, {call.apply(kAbs, {call.input(0)}), p});
  return call.apply(kPow, {sum(powers), 1 / p});
}

Outputs lp_pool(Call& call) {
  return {p_norm(call, [&](ValueId powers) {
    const WindowNd given = read_padded_window(call, powers);
    const WindowNd window = covering(
        call, given, pool_over(call, Pooling::kMax, powers, given, call.flag("ceil_mode")));
    double taps = 1;
    for (const Window1d& dim : window) {
      taps *= dim.size;
    }
    return call.apply(kMul,
                      {pool_over(call, Pooling::kAverageWithPadding, powers, window, false), taps});
  })};
}

Outputs global_lp_pool(Call& call) {
  std::vector<int> axes = identity_order(call.rank(call.input(0)));
  std::erase_if(axes, [](int axis) { return axis < 2; });
  return {p_norm(call, [&](ValueId powers) {
    return call.add(op::Reduce{op::Reduce::Kind::kSum, axes}, {powers});
  })};
}

Outputs max_unpool(Call& call) {
  const ValueId x = call.input(0);
  const WindowNd window = read_window(call, call.rank(x) - resolve_axis(2, call.rank(x)));
  Shape shape = call.shape(x);
  for (std::size_t i = 0; i < window.size(); ++i) {
    const Window1d& dim = window[i];
    shape[2 + i] = (shape[2 + i] - 1) * dim.stride + dim.size - dim.before - dim.after;
  }
  shape = call.find_integers("output_shape", 2).value_or(shape);
  const Shape flat{call.size(x)};
  const ValueId zeros = call.filled({call.element(x), {element_count(shape)}}, 0);
  return {call.reshape(
      call.add(op::Scatter{0}, {zeros, call.reshape(call.input(1), flat), call.reshape(x, flat)}),
      shape)};
}

Outputs local_response_norm(Call& call) {
  const ValueId x = call.input(0);
  const Shape s = call.shape(x);
  const int size = window_number("size", call.integer("size"), 1);
  const std::int64_t channels = s[resolve_axis(1, call.rank(x))];
  const Shape rows{s[0], 1, channels, extent_product(s, 2, call.rank(x))};
  const ValueId means =
      pool_over(call, Pooling::kAverageWithPadding, call.reshape(call.apply(kMul, {x, x}), rows),
                {{size, 1, 1, (size - 1) / 2, size / 2}, {}}, false);
  const ValueId scaled = call.apply(kMul, {call.reshape(means, s), call.real("alpha", 1e-4F)});
  const ValueId base = call.apply(kAdd, {scaled, call.real("bias", 1)});
  return {call.apply(kDiv, {x, call.apply(kPow, {base, call.real("beta", 0.75F)})})};
}

constexpr Operator kPoolOperators[] = {
    {"AveragePool", average_pool}, {"GlobalLpPool", global_lp_pool},
    {"LRN", local_response_norm},  {"LpPool", lp_pool},
    {"MaxPool", max_pool},         {"MaxUnpool", max_unpool},
};

}  // namespace

std::span<const Operator> pool_operators() { return kPoolOperators; }

}  // namespace framejet::onnx
