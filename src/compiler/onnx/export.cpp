#include "compiler/onnx/export.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <set>

#include "compiler/ir/reference.hpp"
#include "compiler/onnx/export_qdq.hpp"
#include "compiler/onnx/resampling.hpp"
#include "compiler/onnx/writer.hpp"
#include "framejet/error.hpp"

namespace framejet::onnx {
namespace {

/// The first opset that has Gelu.
constexpr int kExportOpset = 20;

struct ExportArgs {
  Writer& writer;
  std::vector<Name> inputs;
  std::vector<TensorType> types;  ///< The inputs' types.
  TensorType result;
};

Integers widen(std::span<const int> numbers) { return {numbers.begin(), numbers.end()}; }

Attributes window_attributes(const op::Window& window) {
  return {{"kernel_shape", widen(window.size)},
          {"strides", widen(window.stride)},
          {"dilations", widen(window.dilation)},
          {"pads", Integers{window.pad_before[0], window.pad_before[1], window.pad_after[0],
                            window.pad_after[1]}}};
}

Tensor ones(const Shape& shape) {
  return Tensor::of(shape, std::vector(element_count(shape), 1.0F));
}

/// Writes a fused epilogue, which reads `result` and the node's inputs from `first_operand` on.
Name write_epilogue(const Expression& epilogue, const Name& result, ExportArgs& args,
                    int first_operand) {
  std::vector<Name> operands{result};
  operands.insert(operands.end(), args.inputs.begin() + first_operand, args.inputs.end());
  return epilogue.empty() ? result : args.writer.expression(epilogue, operands);
}

Name write(const op::Conv& op, ExportArgs& args) {
  Attributes attributes = window_attributes(op.window);
  attributes["group"] = op.groups;
  const Name sums =
      args.writer.node("Conv", {args.inputs.begin(), args.inputs.begin() + 3}, attributes);
  return write_epilogue(op.epilogue, sums, args, 3);
}

Name write(const op::MatMul&, ExportArgs& args) { return args.writer.node("MatMul", args.inputs); }

Name write(const op::Elementwise& op, ExportArgs& args) {
  const Name result = args.writer.expression(op.expression, args.inputs);
  std::vector<Shape> shapes;  // Tracked so that broadcasts by unused inputs become an Expand.
  for (const Instruction& instruction : op.expression) {
    Shape shape = instruction.function == Function::kInput
                      ? args.types[instruction.operands[0]].shape
                      : Shape();
    for (int i = 0; i < operand_count(instruction.function); ++i) {
      shape = broadcast_shape(shape, shapes[instruction.operands[i]]);
    }
    shapes.push_back(shape);
  }
  return shapes.back() == args.result.shape
             ? result
             : args.writer.node("Expand", {result, args.writer.list(args.result.shape)});
}

/// An average pool as a depthwise Conv with weights of 1, times each window's 1 / count.
Name write_average_as_conv(const op::Pool& op, const op::Window& covering, ExportArgs& args) {
  const Shape& image = args.types[0].shape;
  const Tensor plane[] = {ones({1, 1, image[2], image[3]}),
                          ones({1, 1, covering.size[0], covering.size[1]}),
                          Tensor({DataType::kFloat32, {1}})};
  Tensor shares = reference::evaluate(op, std::span(plane, 1))[0];
  const Tensor counts = reference::evaluate(op::Conv{covering}, plane)[0];
  std::ranges::transform(shares.values<float>(), counts.values<float>(),
                         shares.values<float>().begin(), std::divides());

  Attributes attributes = window_attributes(covering);
  attributes["group"] = image[1];
  const Name weights =
      args.writer.constant(ones({image[1], 1, covering.size[0], covering.size[1]}));
  const Name sums = args.writer.node("Conv", {args.inputs[0], weights}, attributes);
  return args.writer.node("Mul", {sums, args.writer.constant(shares)});
}

/// Runtimes disagree on ceil_mode and on dilated averages, so the export avoids both.
Name write(const op::Pool& op, ExportArgs& args) {
  op::Window covering = op.window;
  for (const int side : {0, 1}) {
    const std::int64_t end = (args.result.shape[2 + side] - 1) * covering.stride[side] +
                             (covering.size[side] - 1) * covering.dilation[side] + 1;
    const std::int64_t beyond = end - covering.pad_before[side] - args.types[0].shape[2 + side];
    covering.pad_after[side] = std::max(covering.pad_after[side], static_cast<int>(beyond));
  }
  Attributes attributes = window_attributes(covering);
  if (op.kind == op::Pool::Kind::kMax) {
    return args.writer.node("MaxPool", args.inputs, attributes);
  }
  if (covering != op.window || covering.dilation != std::array{1, 1}) {
    return write_average_as_conv(op, covering, args);
  }
  attributes.erase("dilations");
  attributes["count_include_pad"] = op.kind == op::Pool::Kind::kAverageWithPadding ? 1 : 0;
  return args.writer.node("AveragePool", args.inputs, attributes);
}

/// Finds the standard Resize mode, if any, that gives exactly these tables for a float NCHW image.
std::optional<Resampling> recognise_resampling(const op::Resize& op, const ExportArgs& args) {
  using Filter = Resampling::Filter;
  using Mapping = Resampling::Mapping;
  constexpr Resampling kCommon[] = {
      {Filter::kNearest, Mapping::kAsymmetric, Resampling::Rounding::kDown},
      {Filter::kLinear, Mapping::kHalfPixel},
      {Filter::kLinear, Mapping::kCorners}};
  for (const Resampling& mode : kCommon) {
    const auto matches = [&](const op::Resize::Axis& table) {
      const std::int64_t from = args.types[0].shape[table.axis];
      const std::int64_t to = args.result.shape[table.axis];
      const op::Resize::Axis known =
          resampling_table(mode, {table.axis, from, to, static_cast<float>(to) / from});
      // With a fractional factor, the nearest pixel depends on the runtime's rounding.
      return table.axis >= 2 && (table.taps > 1 || to % from == 0) &&
             known.sources == table.sources && known.weights == table.weights;
    };
    if (args.result.shape.size() == 4 && is_float(args.result.element) &&
        std::ranges::all_of(op.axes, matches)) {
      return mode;
    }
  }
  return std::nullopt;
}

Name write_table(Writer& writer, const Name& x, const op::Resize::Axis& table, std::size_t rank) {
  Shape weights_shape(rank, 1);
  weights_shape[table.axis] = std::ssize(table.sources) / table.taps;
  Name sum;
  for (int tap = 0; tap < table.taps; ++tap) {
    Integers sources;
    std::vector<float> weights;
    for (std::size_t entry = tap; entry < table.sources.size(); entry += table.taps) {
      sources.push_back(table.sources[entry]);
      weights.push_back(table.weights[entry]);
    }
    Name term = writer.node("Gather", {x, writer.list(sources)}, {{"axis", table.axis}});
    if (table.taps > 1) {
      term = writer.node("Mul", {term, writer.constant(Tensor::of(weights_shape, weights))});
    }
    sum = tap == 0 ? term : writer.node("Add", {sum, term});
  }
  return sum;
}

Name write(const op::Resize& op, ExportArgs& args) {
  if (const std::optional<Resampling> mode = recognise_resampling(op, args)) {
    const auto word = [](const auto& words, auto choice) {
      return std::string(words[static_cast<int>(choice)]);
    };
    return args.writer.node(
        "Resize", {args.inputs[0], "", "", args.writer.list(args.result.shape)},
        {{"mode", word(Resampling::kFilters, mode->filter)},
         {"coordinate_transformation_mode", word(Resampling::kMappings, mode->mapping)},
         {"nearest_mode", word(Resampling::kRoundings, mode->rounding)}});
  }
  Name result = args.inputs[0];
  for (const op::Resize::Axis& table : op.axes) {
    result = write_table(args.writer, result, table, args.result.shape.size());
  }
  return result;
}

Name write(const op::Softmax& op, ExportArgs& args) {
  return args.writer.node("Softmax", {args.inputs[0]}, {{"axis", op.axis}});
}

Name write(const op::SoftmaxMean& op, ExportArgs& args) {
  Writer& writer = args.writer;
  Shape along(args.result.shape.size(), 1);
  along[op.axis] = args.types[1].shape[0];
  const Name weights = writer.node("Reshape", {args.inputs[1], writer.list(along)});
  const Name terms = writer.node("Mul", {write(op::Softmax{op.axis}, args), weights});
  return writer.node("ReduceSum", {terms, writer.list({op.axis})});
}

Name write(const op::Normalize& op, ExportArgs& args) {
  Writer& writer = args.writer;
  Integers swap(args.result.shape.size());
  std::iota(swap.begin(), swap.end(), 0);
  std::swap(swap[op.axis], swap.back());
  const auto swapped = [&](const Name& x) {
    return std::ranges::is_sorted(swap) ? x : writer.node("Transpose", {x}, {{"perm", swap}});
  };
  const Name scale = writer.constant(ones({args.result.shape[op.axis]}));
  const Name normal = writer.node("LayerNormalization", {swapped(args.inputs[0]), scale},
                                  {{"epsilon", op.epsilon}});
  return write_epilogue(op.epilogue, swapped(normal), args, 1);
}

Name write(const op::RunningSum& op, ExportArgs& args) {
  return args.writer.node("CumSum",
                          {args.inputs[0], args.writer.scalar(op.axis, DataType::kInt64)});
}

Name write(const op::Reduce& op, ExportArgs& args) {
  constexpr const char* kTypes[] = {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax",
                                    "ReduceMin", "ArgMax",     "ArgMin"};
  const char* type = kTypes[static_cast<int>(op.kind)];
  if (op.kind == op::Reduce::Kind::kArgMax || op.kind == op::Reduce::Kind::kArgMin) {
    return args.writer.node(type, args.inputs, {{"axis", op.axes[0]}});
  }
  return args.writer.node(type, {args.inputs[0], args.writer.list(widen(op.axes))});
}

std::vector<Name> write(const op::TopK& op, ExportArgs& args) {
  return args.writer.node_with_outputs(2, "TopK", {args.inputs[0], args.writer.list({op.count})},
                                       {{"axis", op.axis}, {"largest", std::int64_t{op.largest}}});
}

/// OpenVINO 2025.4 drops a Slice that starts at 0 if GatherElements reads it, and then fails on the
/// shapes. It keeps one whose start is counted from the end.
std::int64_t slice_start(std::int64_t start, std::int64_t extent) {
  return start == 0 ? -extent : start;
}

Name write(const op::Gather& op, ExportArgs& args) {
  Writer& writer = args.writer;
  Shape spread = args.result.shape;
  const std::int64_t extent = spread[op.axis] = args.types[0].shape[op.axis];
  Name data = args.inputs[0];
  if (spread != args.types[0].shape) {
    Shape starts = args.types[0].shape;
    std::ranges::transform(starts, starts.begin(), std::bind_front(slice_start, 0));
    data = writer.node("Slice", {data, writer.list(starts), writer.list(spread)});
    data = writer.node("Expand", {data, writer.list(spread)});
  }
  const DataType type = args.types[1].element;
  Name positions = writer.node("Max", {args.inputs[1], writer.scalar(-extent, type)});
  positions = writer.node("Min", {positions, writer.scalar(extent - 1, type)});
  const Name is_negative = writer.node("Less", {positions, writer.scalar(0, type)});
  const Name from_end = writer.node("Add", {positions, writer.scalar(extent, type)});
  return writer.node("GatherElements",
                     {data, writer.node("Where", {is_negative, from_end, positions})},
                     {{"axis", op.axis}});
}

Name write(const op::Sample&, ExportArgs& args) {
  Writer& writer = args.writer;
  Shape points = args.types[1].shape;
  std::rotate(points.begin() + 1, points.begin() + 2, points.end());
  const auto as_fraction = [&](const Name& pixels, double extent) {
    const Name scaled = writer.node("Mul", {pixels, writer.scalar(2 / extent, DataType::kFloat32)});
    const Name moved =
        writer.node("Add", {scaled, writer.scalar(1 / extent - 1, DataType::kFloat32)});
    return writer.node("Reshape", {moved, writer.list(points)});
  };
  const Shape& image = args.types[0].shape;
  const Name grid = writer.node(
      "Concat", {as_fraction(args.inputs[1], image[3]), as_fraction(args.inputs[2], image[2])},
      {{"axis", 3}});
  return writer.node("GridSample", {args.inputs[0], grid});
}

Name write(const op::Pad& op, ExportArgs& args) {
  Integers amounts = op.before;
  amounts.insert(amounts.end(), op.after.begin(), op.after.end());
  return args.writer.node("Pad", {args.inputs[0], args.writer.list(amounts),
                                  args.writer.scalar(op.fill, args.result.element)});
}

Name write(const op::Concat& op, ExportArgs& args) {
  return args.writer.node("Concat", args.inputs, {{"axis", op.axis}});
}

Name write(const op::Reshape& op, ExportArgs& args) {
  if (op.shape.empty()) {  // OpenVINO 2025.4 crashes on a MatMul that is reshaped to a scalar.
    Writer& writer = args.writer;
    const Name vector = writer.node("Reshape", {args.inputs[0], writer.list({1})});
    return writer.node("Gather", {vector, writer.scalar(0, DataType::kInt64)});
  }
  return args.writer.node("Reshape", {args.inputs[0], args.writer.list(op.shape)});
}

Name write(const op::Transpose& op, ExportArgs& args) {
  return args.writer.node("Transpose", args.inputs, {{"perm", widen(op.order)}});
}

Name write(const op::Slice& op, ExportArgs& args) {
  Writer& writer = args.writer;
  const std::int64_t past = op.start + (op.count - 1) * op.step + (op.step > 0 ? 1 : -1);
  const std::int64_t end = past >= 0 ? past : std::numeric_limits<std::int32_t>::min();
  const std::int64_t start = slice_start(op.start, args.types[0].shape[op.axis]);
  return writer.node("Slice", {args.inputs[0], writer.list({start}), writer.list({end}),
                               writer.list({op.axis}), writer.list({op.step})});
}

Name write(const op::Expand& op, ExportArgs& args) {
  return args.writer.node("Expand", {args.inputs[0], args.writer.list(op.shape)});
}

template <typename Operator>
constexpr bool kIsWritten = requires(const Operator& op, ExportArgs& args) {
  write(op, args);
};

std::vector<Name> write_any(const Op& any, ExportArgs& args) {
  return std::visit(
      [&]<typename Operator>(const Operator& op) -> std::vector<Name> {
        if constexpr (kIsWritten<Operator>) {
          return {write(op, args)};
        } else {
          throw ModelError("{} cannot be written as ONNX", name_of(any));
        }
      },
      any);
}

/// Marks the values that are an attention's result, perhaps after Elementwise and Transpose nodes.
std::vector<bool> find_attention_ends(const Graph& graph) {
  std::vector<bool> is_weights(graph.values.size());
  std::vector<bool> is_end(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool passes_on = holds_any<op::Elementwise, op::Transpose>(node.op);
    const auto reads = [&](const std::vector<bool>& marks) {
      return std::ranges::any_of(node.inputs, [&](ValueId x) -> bool { return marks[x]; });
    };
    is_weights[node.outputs[0]] =
        holds_any<op::Softmax>(node.op) || (passes_on && reads(is_weights));
    is_end[node.outputs[0]] =
        holds_any<op::MatMul>(node.op) ? reads(is_weights) : passes_on && reads(is_end);
  }
  return is_end;
}

/// Forces a copy. OpenVINO 2025.4 splits an attention's rows among threads, and reports the split
/// shape for a model output that comes straight from the attention.
Name write_copy(Writer& writer, const Name& x, const Shape& shape) {
  Integers amounts(2 * shape.size());
  amounts[shape.size()] = 1;
  const Name longer = writer.node("Pad", {x, writer.list(amounts)});
  return writer.node("Slice", {longer, writer.list({0}), writer.list({shape[0]})});
}

/// Unread initializers arise when, say, an INT8 layer's float weights are replaced by int8 ones.
void drop_unread_initializers(File& file) {
  std::set<std::string_view> read;
  for (const FileNode& node : file.nodes) {
    read.insert(node.inputs.begin(), node.inputs.end());
  }
  std::erase_if(file.initializers, [&](const auto& entry) { return !read.contains(entry.first); });
}

}  // namespace

bool can_export(const Op& op) {
  if (const auto* elementwise = std::get_if<op::Elementwise>(&op)) {
    return std::ranges::all_of(elementwise->expression, can_write);
  }
  return std::visit([]<typename Operator>(const Operator&) { return kIsWritten<Operator>; }, op);
}

File export_graph(const Graph& graph, QuantFormat format) {
  File file{kExportOpset};
  Writer writer(file);
  QdqWriter qdq_writer(writer, graph, format);
  std::vector<Name> names(graph.values.size());
  const auto name_of_value = [&](ValueId value) {
    return names[value].empty() ? names[value] = writer.constant(*graph.constant(value))
                                : names[value];
  };
  const auto port_of = [&](Name name, ValueId value) {
    return FilePort{std::move(name), graph.type(value).element, graph.shape(value)};
  };

  for (const Port& input : graph.inputs) {
    names[input.value] = "input" + std::to_string(file.inputs.size());
    file.inputs.push_back(port_of(names[input.value], input.value));
  }
  for (const Node& node : graph.nodes) {
    ExportArgs args{writer, {}, types_of(graph, node.inputs), graph.type(node.outputs[0])};
    for (const ValueId input : node.inputs) {
      args.inputs.push_back(name_of_value(input));
    }
    qdq_writer.mark_operands(node, args.inputs);
    const std::size_t first = file.nodes.size();
    const std::optional<Name> pair = qdq_writer.write_pair(node, args.inputs[0]);
    const std::vector<Name> outputs = pair ? std::vector{*pair} : write_any(node.op, args);
    for (FileNode& written : std::span(file.nodes).subspan(first)) {
      written.name = node.name;
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      names[node.outputs[i]] = outputs[i];
    }
  }
  const std::vector<bool> ends_attention = find_attention_ends(graph);
  for (const Port& output : graph.outputs) {
    const Name made = name_of_value(output.value);
    const Name source =
        ends_attention[output.value] ? write_copy(writer, made, graph.shape(output.value)) : made;
    const Name name = "output" + std::to_string(file.outputs.size());
    file.nodes.push_back({name, "Identity", {source}, {name}});
    file.outputs.push_back(port_of(name, output.value));
  }
  drop_unread_initializers(file);
  return file;
}

}  // namespace framejet::onnx
