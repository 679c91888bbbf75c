#include "compiler/onnx/windows.hpp"

#include <algorithm>

#include "base/tensor/layout.hpp"

namespace framejet::onnx {
namespace {

/// im2col along one axis, which becomes two: [kernel taps, output positions].
ValueId unfold_axis(Call& call, ValueId x, int axis, const Window1d& dim, double fill) {
  Shape shape = call.shape(x);
  const std::int64_t count = dim.count(shape[axis]);
  const ValueId padded = call.pad(x, axis, dim.before, dim.after, fill);
  std::vector<std::int32_t> places(table_extent(static_cast<double>(dim.size) * count));
  for (std::int64_t i = 0; i < std::ssize(places); ++i) {
    places[i] = static_cast<std::int32_t>(i / count * dim.dilation + i % count * dim.stride);
  }
  shape[axis] = count;
  shape.insert(shape.begin() + axis, dim.size);
  return call.reshape(call.pick(padded, axis, places), shape);
}

ValueId convolve_as_product(Call& call, ValueId image, const Filter& filter,
                            const WindowNd& window) {
  const Shape weights = call.shape(filter.weights);
  const std::int64_t depth = extent_product(weights, 1, call.rank(filter.weights));
  const ValueId patches = unfold(call, image, window, 0);
  Shape result = call.shape(patches);
  const std::int64_t places = extent_product(result, 3, call.rank(patches));
  result.erase(result.begin() + 1);
  result[1] = weights[0];
  const ValueId product = call.matmul(
      call.reshape(filter.weights, {1, filter.groups, weights[0] / filter.groups, depth}),
      call.reshape(patches, {result[0], filter.groups, depth, places}));
  return call.reshape(product, result);
}

/// A 3-D convolution as a 2-D one: depth taps become channels, and depth positions the batch.
ValueId convolve_volume(Call& call, ValueId image, Filter filter, const WindowNd& window) {
  const ValueId layers = call.move_axis(unfold_axis(call, image, 2, window[0], 0), 3, 1);
  const Shape s = call.shape(layers);
  const Shape w = call.shape(filter.weights);
  filter.weights = call.reshape(filter.weights, {w[0], w[1] * w[2], w[3], w[4]});
  const ValueId planes =
      convolve(call, call.reshape(layers, {s[0] * s[1], s[2] * s[3], s[4], s[5]}), filter,
               {window[1], window[2]});
  const Shape p = call.shape(planes);
  return call.move_axis(call.reshape(planes, {s[0], s[1], p[1], p[2], p[3]}), 1, 2);
}

}  // namespace

std::int64_t Window1d::count(std::int64_t extent) const {
  const std::int64_t padded = extent + before + after;
  if (padded < reach()) {
    throw ModelError("a window of {} does not fit a padded extent of {}", reach(), padded);
  }
  return (padded - reach()) / stride + 1;
}

AutoPad read_auto_pad(Call& call) {
  constexpr std::string_view kWords[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
  return static_cast<AutoPad>(call.word("auto_pad", kWords));
}

void share_padding(Window1d& dim, std::int64_t total, AutoPad mode) {
  dim.before =
      window_number("pads", mode == AutoPad::kSameUpper ? total / 2 : total - total / 2, 0);
  dim.after = window_number("pads", total - dim.before, 0);
}

int window_number(std::string_view name, std::int64_t number, int minimum) {
  if (number < minimum || number > op::kMaxWindowNumber) {
    throw ModelError("its '{}' has {}, which is outside {} to {}", name, number, minimum,
                     op::kMaxWindowNumber);
  }
  return static_cast<int>(number);
}

std::vector<int> window_numbers(Call& call, std::string_view name, std::size_t count, int minimum) {
  const Integers list = call.find<Integers>(name).value_or(Integers(count, minimum));
  if (list.size() != count) {
    throw ModelError("its '{}' has {} numbers, not {}", name, list.size(), count);
  }
  std::vector<int> numbers(count);
  std::ranges::transform(list, numbers.begin(),
                         [&](std::int64_t number) { return window_number(name, number, minimum); });
  return numbers;
}

Shape spatial_extents(const Call& call, ValueId x) {
  const Shape shape = call.shape(x);
  if (shape.size() < 3 || shape.size() > 5) {
    throw ModelError("it slides over {} dimensions; 1 to 3 are supported", call.rank(x) - 2);
  }
  return {shape.begin() + 2, shape.end()};
}

WindowNd read_window(Call& call, std::size_t count, const std::optional<Shape>& sizes) {
  if (sizes && sizes->size() != count) {
    throw ModelError("a window of {} does not fit its input", to_string(*sizes));
  }
  const std::vector<int> named = window_numbers(call, "kernel_shape", count, 1);
  const std::vector<int> strides = window_numbers(call, "strides", count, 1);
  const std::vector<int> dilations = window_numbers(call, "dilations", count, 1);
  const std::vector<int> pads = window_numbers(call, "pads", 2 * count, 0);
  WindowNd window(count);
  for (std::size_t i = 0; i < count; ++i) {
    window[i] = {sizes ? window_number("kernel_shape", (*sizes)[i], 1) : named[i], strides[i],
                 dilations[i], pads[i], pads[count + i]};
  }
  return window;
}

WindowNd read_padded_window(Call& call, ValueId image, const std::optional<Shape>& sizes) {
  const Shape extents = spatial_extents(call, image);
  WindowNd window = read_window(call, extents.size(), sizes);
  const AutoPad mode = read_auto_pad(call);
  for (std::size_t i = 0; i < window.size() && mode != AutoPad::kNone; ++i) {
    const std::int64_t last_start = round_up(extents[i], window[i].stride) - window[i].stride;
    const std::int64_t total =
        std::max<std::int64_t>(last_start + window[i].reach() - extents[i], 0);
    share_padding(window[i], mode == AutoPad::kValid ? 0 : total, mode);
  }
  return window;
}

op::Window window_2d(const Window1d& down, const Window1d& across) {
  return {{down.size, across.size},
          {down.stride, across.stride},
          {down.dilation, across.dilation},
          {down.before, across.before},
          {down.after, across.after}};
}

ValueId unfold(Call& call, ValueId image, const WindowNd& window, double fill) {
  const int count = static_cast<int>(window.size());
  for (int i = 0; i < count; ++i) {
    const int axis = 2 + 2 * i;
    image = call.move_axis(unfold_axis(call, image, axis, window[i], fill), axis, 2 + i);
  }
  return call.merge_axes(image, 2, 2 + count);
}

ValueId convolve(Call& call, ValueId image, const Filter& filter, const WindowNd& window) {
  const Shape weights = call.shape(filter.weights);
  if (weights[1] * filter.groups != call.shape(image)[1] || weights[0] % filter.groups != 0) {
    throw ModelError("weights of {} in {} groups do not fit an input of {}", to_string(weights),
                     filter.groups, to_string(call.shape(image)));
  }
  const bool has_fixed_weights = call.is_constant(filter.weights);
  if (filter.bias && !(has_fixed_weights && call.is_constant(*filter.bias))) {
    const ValueId sums = convolve(call, image, {filter.weights, {}, filter.groups}, window);
    return call.apply(Function::kAdd, {sums, call.along_axis(*filter.bias, 1, call.rank(sums))});
  }
  if (!has_fixed_weights) {
    return convolve_as_product(call, image, filter, window);
  }
  if (window.size() == 3) {
    return convolve_volume(call, image, filter, window);
  }
  if (window.size() == 1) {
    const Filter row{call.unsqueeze(filter.weights, 2), filter.bias, filter.groups};
    return call.at(convolve(call, call.unsqueeze(image, 2), row, {{}, window[0]}), 2, 0);
  }
  const ValueId bias =
      filter.bias ? *filter.bias : call.filled({DataType::kFloat32, {weights[0]}}, 0);
  return call.add(op::Conv{window_2d(window[0], window[1]), filter.groups},
                  {image, filter.weights, bias});
}

ValueId convolve(Call& call, ValueId image, ValueId weights, std::optional<ValueId> bias) {
  const WindowNd window = read_padded_window(call, image, spatial_extents(call, weights));
  return convolve(call, image, {weights, bias, window_number("group", call.integer("group", 1), 1)},
                  window);
}

}  // namespace framejet::onnx
