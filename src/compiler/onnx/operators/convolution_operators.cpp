#include <algorithm>

#include "base/tensor/layout.hpp"
#include "compiler/onnx/windows.hpp"

namespace framejet::onnx {
namespace {

using enum Function;

Outputs conv(Call& call) {
  return {convolve(call, call.input(0), call.input(1), call.find_input(2))};
}

ValueId split_axis(Call& call, ValueId x, int axis, std::int64_t inner) {
  Shape shape = call.shape(x);
  shape[axis] /= inner;
  shape.insert(shape.begin() + axis + 1, inner);
  return call.reshape(x, shape);
}

/// The output's spatial extents for a ConvTranspose. Writes any automatic padding into `window`.
Shape transposed_extents(Call& call, const Shape& extents, WindowNd& window) {
  const AutoPad mode = read_auto_pad(call);
  const std::vector<int> extra = window_numbers(call, "output_padding", extents.size(), 0);
  const bool has_size = call.find<Integers>("output_shape").has_value();
  const std::vector<int> size = window_numbers(call, "output_shape", extents.size(), 1);
  Shape result(extents.size());
  for (std::size_t i = 0; i < extents.size(); ++i) {
    Window1d& dim = window[i];
    const std::int64_t full = (extents[i] - 1) * dim.stride + dim.reach() + extra[i];
    result[i] = full - dim.before - dim.after;
    if (has_size || mode >= AutoPad::kSameUpper) {
      result[i] = has_size ? size[i] : extents[i] * dim.stride;
      share_padding(dim, std::max<std::int64_t>(full - result[i], 0), mode);
    }
  }
  return result;
}

/// Rearranges weights [in, out / groups, taps...] for a Conv with outputs (group, phases..., out).
ValueId weights_by_phase(Call& call, ValueId weights, int groups, const WindowNd& window) {
  const int count = static_cast<int>(window.size());
  ValueId x = call.move_axis(split_axis(call, weights, 0, call.shape(weights)[0] / groups), 1, 2);
  for (int i = 0; i < count; ++i) {
    const Window1d& dim = window[i];
    const int axis = 3 + 2 * i;
    x = call.pad(call.unsqueeze(x, axis + 1), axis + 1, 0, dim.dilation - 1);
    x = call.slice(call.merge_axes(x, axis, axis + 2), {axis, 0, dim.reach()});
    x = call.pad(x, axis, 0, round_up(dim.reach(), dim.stride) - dim.reach());
    x = call.move_axis(call.flip(split_axis(call, x, axis, dim.stride), axis), axis + 1, 1 + i);
  }
  return call.merge_axes(x, 0, 2 + count);
}

/// Sub-pixel convolution: the outputs at one offset modulo the stride (a phase) come from a plain
/// Conv. All phases are computed as channels and then interleaved, so no zeros are multiplied.
Outputs conv_transpose(Call& call) {
  const ValueId image = call.input(0);
  const Shape extents = spatial_extents(call, image);
  const int count = static_cast<int>(extents.size());
  WindowNd given = read_window(call, count, spatial_extents(call, call.input(1)));
  const Shape result = transposed_extents(call, extents, given);
  const int groups = window_number("group", call.integer("group", 1), 1);
  const Shape weights = call.shape(call.input(1));
  if (element_count(weights) == 0 || weights[0] % groups != 0) {
    throw ModelError("weights of {} do not divide into {} groups", to_string(weights), groups);
  }

  WindowNd window(count);
  Shape starts(count);
  Shape apart{call.shape(image)[0], groups};
  for (int i = 0; i < count; ++i) {
    const Window1d& dim = given[i];
    const int taps = window_number("dilations", divide_up(dim.reach(), dim.stride), 1);
    const int skipped = std::min(dim.before / dim.stride, taps - 1);
    const std::int64_t beyond = divide_up(dim.before + result[i], dim.stride) - extents[i];
    window[i] = {taps, 1, 1, taps - 1 - skipped,
                 window_number("pads", std::max<std::int64_t>(beyond, 0), 0)};
    starts[i] = dim.before - skipped * dim.stride;
    apart.push_back(dim.stride);
  }
  Filter filter{weights_by_phase(call, call.input(1), groups, given), {}, groups};
  if (call.has_input(2)) {
    const ValueId bias = call.reshape(call.input(2), {groups, 1, weights[1]});
    const std::int64_t phases = extent_product(apart, 2, 2 + count);
    filter.bias = call.merge_axes(call.expand(bias, {groups, phases, weights[1]}), 0, 3);
  }
  const ValueId sums = convolve(call, image, filter, window);

  apart.push_back(weights[1]);
  Shape joined{apart[0], groups * weights[1]};
  std::vector<int> order{0, 1, 2 + count};
  for (int i = 0; i < count; ++i) {
    apart.push_back(call.shape(sums)[2 + i]);
    joined.push_back(apart.back() * given[i].stride);
    order.insert(order.end(), {3 + count + i, 2 + i});
  }
  ValueId x = call.reshape(call.transpose(call.reshape(sums, apart), order), joined);
  for (int i = 0; i < count; ++i) {
    x = call.slice(x, {2 + i, starts[i], result[i]});
  }
  return {x};
}

/// Each tap's row (side 0) or column (side 1) before DeformConv's offsets: [taps, positions].
ValueId tap_coordinates(Call& call, const Shape& extents, const WindowNd& window, int side) {
  Shape grid{window[0].size, window[1].size, window[0].count(extents[0]),
             window[1].count(extents[1])};
  const auto ramp = [&](int axis, double spacing) {
    const ValueId numbers = call.arange(grid[axis], DataType::kFloat32);
    return call.along_axis(call.apply(kMul, {numbers, spacing}), axis, 4);
  };
  const Window1d& dim = window[side];
  const ValueId starts =
      call.apply(kSub, {ramp(2 + side, dim.stride), static_cast<double>(dim.before)});
  const ValueId places = call.expand(call.apply(kAdd, {starts, ramp(side, dim.dilation)}), grid);
  return call.reshape(places, {grid[0] * grid[1], grid[2] * grid[3]});
}

/// Samples each kernel tap into its own channel, and then applies a 1x1 convolution.
Outputs deform_conv(Call& call) {
  const Shape image = call.shape(call.input(0));
  const Shape extents = spatial_extents(call, call.input(0));
  const int parts = window_number("offset_group", call.integer("offset_group", 1), 1);
  if (extents.size() != 2) {
    throw ModelError("it slides over {} dimensions; 2 are supported", extents.size());
  }
  const WindowNd window = read_window(call, 2, spatial_extents(call, call.input(1)));
  const std::int64_t batch = image[0] * parts;
  const std::int64_t taps = window[0].size * window[1].size;
  const std::int64_t height = window[0].count(extents[0]);
  const std::int64_t width = window[1].count(extents[1]);
  const ValueId offsets = call.reshape(call.input(2), {batch, 1, taps, 2, height * width});
  const auto moved = [&](int side) {
    return call.apply(kAdd,
                      {call.at(offsets, 3, side), tap_coordinates(call, extents, window, side)});
  };
  const ValueId planes = call.reshape(call.input(0), {batch, image[1] / parts, image[2], image[3]});
  ValueId samples = call.add(op::Sample{}, {planes, moved(1), moved(0)});
  if (call.has_input(4)) {
    samples =
        call.apply(kMul, {samples, call.reshape(call.input(4), {batch, 1, taps, height * width})});
  }
  const Shape weights = call.shape(call.input(1));
  const Filter filter{call.reshape(call.input(1), {weights[0], weights[1] * taps, 1, 1}),
                      call.find_input(3), window_number("group", call.integer("group", 1), 1)};
  return {convolve(call, call.reshape(samples, {image[0], image[1] * taps, height, width}), filter,
                   WindowNd(2))};
}

/// A Resize table for col2im along one axis, whose input is ordered as [taps, windows].
op::Resize::Axis folding_table(int axis, const Window1d& dim, std::int64_t extent) {
  const std::int64_t count = dim.count(extent);
  op::Resize::Axis table{axis, std::max(dim.size, 2)};  // A one-tap Resize ignores weights.
  const std::int64_t entries = table_extent(static_cast<double>(extent) * table.taps);
  for (std::int64_t entry = 0; entry < entries; ++entry) {
    const std::int64_t tap = entry % table.taps;
    const std::int64_t start = entry / table.taps + dim.before - tap * dim.dilation;
    const std::int64_t window = start / dim.stride;
    const bool hits = tap < dim.size && start >= 0 && start % dim.stride == 0 && window < count;
    table.sources.push_back(static_cast<std::int32_t>(hits ? tap * count + window : 0));
    table.weights.push_back(hits ? 1 : 0);
  }
  return table;
}

Outputs columns_to_image(Call& call) {
  const Shape columns = call.shape(call.input(0));
  const Shape extents = call.integers("image_shape", 1);
  const Shape block = call.integers("block_shape", 2);
  const int count = static_cast<int>(extents.size());
  if (columns.size() != 3 || element_count(extents) == 0) {
    throw ModelError("columns of {} do not fit an image of {}", to_string(columns),
                     to_string(extents));
  }
  const WindowNd window = read_window(call, count, block);
  Shape apart{columns[0], columns[1] / element_count(block)};
  Shape paired = apart;
  apart.insert(apart.end(), block.begin(), block.end());
  std::vector<int> order{0, 1};
  op::Resize sums;
  for (int i = 0; i < count; ++i) {
    apart.push_back(window[i].count(extents[i]));
    paired.push_back(block[i] * apart.back());
    order.insert(order.end(), {2 + i, 2 + count + i});
    sums.axes.push_back(folding_table(2 + i, window[i], extents[i]));
  }
  const ValueId by_axis = call.transpose(call.reshape(call.input(0), apart), order);
  return {call.add(sums, {call.reshape(by_axis, paired)})};
}

constexpr Operator kConvolutionOperators[] = {
    {"Col2Im", columns_to_image},
    {"Conv", conv},
    {"ConvTranspose", conv_transpose},
    {"DeformConv", deform_conv},
};

}  // namespace

std::span<const Operator> convolution_operators() { return kConvolutionOperators; }

}  // namespace framejet::onnx
