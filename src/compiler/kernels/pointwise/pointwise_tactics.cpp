#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/kernels/codegen/writer.hpp"
#include "compiler/kernels/families.hpp"

namespace framejet {
namespace {

constexpr int kPointwiseThreads = 256;

TacticWriter start_pointwise(const char* kernel, const ThreadMap& map, const LayerTensor& output,
                             int threads = kPointwiseThreads) {
  TacticWriter writer(kernel, fmt::format("{} along {}", map.width, map.axis), threads);
  writer.thread_map("ThreadCoord", map, threads);
  writer.tensor("Output", output);
  return writer;
}

ThreadMap vector_map(const LayerTensor& output) {
  ThreadMap map = element_map(output);
  map.width = vector_width(output, map.axis);
  return map;
}

/// Adjacent threads still write adjacent elements, but each takes several along `axis`.
ThreadMap map_across(const LayerTensor& output, int axis, int max_width) {
  ThreadMap map = element_map(output);
  map.axis = axis;
  map.width =
      std::min(max_width, static_cast<int>(std::bit_floor<std::uint64_t>(map.extents[axis])));
  return map;
}

std::vector<ThreadMap> elementwise_maps(const Layer& layer) {
  const LayerTensor& output = layer.outputs[0];
  const ThreadMap along = vector_map(output);
  std::vector<ThreadMap> choices{along};
  if (along.extents.size() < 2) {
    return choices;
  }
  // To transpose, a thread reads a whole 32-byte sector and the warp's stores are still adjacent.
  for (const LayerTensor& input : layer.inputs) {
    if (input.layout.shape == output.layout.shape) {
      const int axis = memory_order(input.layout).back();
      if (axis != along.axis && vector_width(input, axis) >= 4) {
        const int sector = 32 / size_bytes(input.layout.element);
        return {map_across(output, axis, sector), map_across(output, axis, 2 * sector), along};
      }
    }
  }
  // Unaligned rows allow no vectors, but several loads can still be in flight.
  const int outer = along.order[along.order.size() - 2];
  if (along.width == 1 && along.extents[outer] > 1) {
    choices.insert(choices.begin(), map_across(output, outer, 4));
  }
  return choices;
}

Expression scatter_expression(op::Scatter::Kind kind, DataType type) {
  constexpr Function kFunctions[] = {Function::kInput, Function::kAdd, Function::kMul,
                                     Function::kMax, Function::kMin};
  return kind == op::Scatter::Kind::kReplace
             ? Expression{{Function::kInput, type, {1}}}
             : make_expression(kFunctions[static_cast<int>(kind)], std::array{type, type}, type);
}

bool stores_as_it_loads(const Layer& layer) {
  const Layout& input = layer.inputs[0].layout;
  const Layout& output = layer.outputs[0].layout;
  return input.element == output.element && input.scale == output.scale;
}

/// Drops the int8 scale if the input and output share it, so that the kernel copies raw bytes.
Layer moving_bytes(Layer layer) {
  if (stores_as_it_loads(layer)) {
    layer.inputs[0].layout.scale = layer.outputs[0].layout.scale = 0;
  }
  return layer;
}

/// Whether max pooling can compare `width` channels as packed words: see PooledWords.
bool compares_words(const Layer& layer, int width, const cuda::GpuInfo& gpu) {
  const Layout& output = layer.outputs[0].layout;
  const bool has_instruction =
      output.scale > 0 || (output.element == DataType::kFloat16 && gpu.traits().has_half_max);
  return has_instruction && stores_as_it_loads(layer) && width * size_bytes(output.element) >= 4 &&
         output.shape[1] % width == 0 && vector_width(layer.outputs[0], 1) >= width;
}

/// `inputs` are an image, and the x and y coordinates at which to sample it.
void write_sampled(TacticWriter& writer, std::span<const LayerTensor> inputs) {
  writer.tensor("Input", inputs[0]);
  writer.tensor("Xs", inputs[1]);
  writer.tensor("Ys", inputs[2]);
  writer.integer("kInputHeight", inputs[0].layout.shape[2]);
  writer.integer("kInputWidth", inputs[0].layout.shape[3]);
}

}  // namespace

std::vector<Tactic> tactics_for(const op::Elementwise& op, const Layer& layer) {
  std::vector<Tactic> tactics;
  for (const ThreadMap& map : elementwise_maps(layer)) {
    TacticWriter writer = start_pointwise("elementwise", map, layer.outputs[0]);
    writer.expression(op.expression, layer.inputs, map.extents.size(), layer.outputs[0]);
    tactics.push_back(writer.tactic());
  }
  return tactics;
}

std::vector<Tactic> tactics_for(const op::Pool& op, const Layer& layer, const TacticQuery& query) {
  const Shape& input = layer.inputs[0].layout.shape;
  const int widest = vector_width(layer.inputs[0], 1);
  std::vector<Tactic> tactics;
  // Narrow vectors give a small tensor enough threads.
  for (int width = widest; width >= 1; width /= 4) {
    TacticWriter writer =
        start_pointwise("pool", map_across(layer.outputs[0], 1, width), layer.outputs[0]);
    writer.tensor("Input", layer.inputs[0]);
    writer.window(op.window, input);
    writer.flag("kTakesMaximum", op.kind == op::Pool::Kind::kMax);
    writer.flag("kComparesWords",
                op.kind == op::Pool::Kind::kMax && compares_words(layer, width, query.gpu));
    writer.flag("kCountsPadding", op.kind == op::Pool::Kind::kAverageWithPadding);
    writer.integer("kPaddedBottom", input[2] + op.window.pad_after[0]);
    writer.integer("kPaddedRight", input[3] + op.window.pad_after[1]);
    tactics.push_back(writer.tactic());
  }
  return tactics;
}

std::vector<Tactic> tactics_for(const op::Resize& op, const Layer& given) {
  const bool only_copies =
      std::ranges::count(op.axes, 1, &op::Resize::Axis::taps) == std::ssize(op.axes);
  const Layer layer = only_copies ? moving_bytes(given) : given;
  ThreadMap map = vector_map(layer.outputs[0]);
  if (std::ranges::count(op.axes, map.axis, &op::Resize::Axis::axis) > 0) {
    map.width = 1;
  }
  TacticWriter writer = start_pointwise("resize", map, layer.outputs[0]);
  writer.tensor("Input", layer.inputs[0]);
  const auto add_table = [&](const char* name, int axis, const auto& entries) {
    return writer.table({fmt::format("{} {} of {}", name, axis, layer.outputs[0].value),
                         [table = Tensor::of({std::ssize(entries)}, entries)] { return table; }});
  };
  std::string axes;
  for (const op::Resize::Axis& axis : op.axes) {
    const int sources = add_table("sources", axis.axis, axis.sources);
    const int weights = add_table("weights", axis.axis, axis.weights);
    axes += fmt::format("{}Ints<{}, {}, {}, {}>", axes.empty() ? "" : ", ", axis.axis, axis.taps,
                        sources, weights);
  }
  writer.type("Axes", "List<" + axes + '>');
  writer.flag("kOnlyCopies", only_copies);
  return {writer.tactic()};
}

std::vector<Tactic> tactics_for(const op::Pad& op, const Layer& layer) {
  const ThreadMap map = vector_map(layer.outputs[0]);
  TacticWriter writer = start_pointwise("pad", map, layer.outputs[0]);
  writer.tensor("Input", layer.inputs[0]);
  writer.integers("InputExtents", layer.inputs[0].layout.shape);
  writer.integers("Before", op.before);
  writer.flag("kPadsVectorAxis", op.before[map.axis] + op.after[map.axis] > 0);
  writer.number("kFill", op.fill, loaded_type(layer.outputs[0].layout));
  return {writer.tactic()};
}

std::vector<Tactic> tactics_for(const op::Gather& op, const Layer& layer) {
  TacticWriter writer = start_pointwise("gather", element_map(layer.outputs[0]), layer.outputs[0]);
  writer.tensor("Input", layer.inputs[0]);
  writer.tensor("Positions", layer.inputs[1]);
  writer.integer("kAxis", op.axis);
  writer.integer("kExtent", layer.inputs[0].layout.shape[op.axis]);
  return {writer.tactic()};
}

std::vector<Tactic> tactics_for(const op::Scatter& op, const Layer& layer) {
  // Each thread reads all updates along the axis, so use just enough threads to copy quickly.
  constexpr std::int64_t kEnoughThreads = 1 << 15;
  ThreadMap map = element_map(layer.outputs[0]);
  const std::int64_t extent = std::exchange(map.extents[op.axis], 1);
  const std::int64_t line_threads =
      std::min(extent, divide_up(kEnoughThreads, element_count(map.extents)));
  map.extents[op.axis] = line_threads;

  TacticWriter writer = start_pointwise("scatter", map, layer.outputs[0]);
  writer.tensor("Input", layer.inputs[0]);
  writer.tensor("Positions", layer.inputs[1]);
  writer.tensor("Updates", layer.inputs[2]);
  writer.integers("UpdateExtents", layer.inputs[2].layout.shape);
  writer.integer("kAxis", op.axis);
  writer.integer("kExtent", extent);
  writer.integer("kLineThreads", line_threads);
  writer.expression(scatter_expression(op.kind, loaded_type(layer.inputs[0].layout)), {}, 0,
                    layer.outputs[0]);
  return {writer.tactic()};
}

std::vector<Tactic> tactics_for(const op::SampleSum& op, const Layer& layer) {
  const int widest = std::max(vector_width(layer.inputs[1], 1), 4);
  std::vector<Tactic> tactics;
  for (const int point_threads : {4, 1}) {
    ThreadMap map{layer.outputs[0].layout.shape, {2, 0, 1, 3}, 1, widest};
    map.extents[3] = point_threads;
    TacticWriter writer = start_pointwise("sample_sum", map, layer.outputs[0], 128);
    writer.tactic().variant += fmt::format(", {} threads for the points", point_threads);
    writer.integer("kPointThreads", point_threads);
    writer.tensor("Weights", layer.inputs[0]);
    std::string levels;
    std::int64_t first_point = 0;
    for (std::size_t level = 0; level < op.levels.size(); ++level) {
      const auto inputs = std::span(layer.inputs).subspan(1 + 3 * level, 3);
      const std::string name = fmt::format("Level{}", level);
      levels += (level == 0 ? "" : ", ") + name;
      writer.begin_struct(name);
      write_sampled(writer, inputs);
      writer.integer("kFirstPoint", first_point);
      writer.integer("kPoints", inputs[1].layout.shape[3]);
      for (const int side : {0, 1}) {
        writer.number(side == 0 ? "kScaleX" : "kScaleY", op.levels[level][side].scale,
                      DataType::kFloat32);
        writer.number(side == 0 ? "kShiftX" : "kShiftY", op.levels[level][side].shift,
                      DataType::kFloat32);
      }
      writer.end_struct();
      first_point += inputs[1].layout.shape[3];
    }
    writer.type("Levels", "List<" + levels + '>');
    tactics.push_back(writer.tactic());
  }
  return tactics;
}

std::vector<Tactic> tactics_for(const op::Sample&, const Layer& layer) {
  const LayerTensor& image = layer.inputs[0];
  const ThreadMap map = map_across(layer.outputs[0], 1, std::max(vector_width(image, 1), 4));
  TacticWriter writer = start_pointwise("sample", map, layer.outputs[0]);
  write_sampled(writer, layer.inputs);
  return {writer.tactic()};
}

}  // namespace framejet
