#include <algorithm>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewrite.hpp"

namespace framejet {
namespace {

/// Marks the values that have two readers, of which one is a 1x1 convolution of all their pixels.
std::vector<bool> find_fusable_values(const Graph& graph) {
  std::vector<int> readers(graph.values.size());
  std::vector<bool> is_convolved(graph.values.size());
  for (const Node& node : graph.nodes) {
    std::ranges::for_each(node.inputs, [&](ValueId input) { ++readers[input]; });
    const auto* conv = std::get_if<op::Conv>(&node.op);
    if (conv != nullptr && conv->window == op::Window{} && conv->groups == 1) {
      is_convolved[node.inputs[0]] = true;
    }
  }
  for (const Port& output : graph.outputs) {
    ++readers[output.value];
  }
  for (std::size_t value = 0; value < readers.size(); ++value) {
    is_convolved[value] = is_convolved[value] && readers[value] == 2;
  }
  return is_convolved;
}

/// Says that a node reads only every few pixels of `image`, from the first.
struct StridedRead {
  ValueId image = 0;
  std::array<int, 2> stride{};
};

/// Matches a strided 1x1 convolution, and the slices that join_shortcuts makes of one.
std::optional<StridedRead> as_strided_read(Rewriter& rewriter, const Node& node) {
  if (const auto* conv = std::get_if<op::Conv>(&node.op)) {
    const std::array<int, 2> stride = conv->window.stride;
    return conv->window == op::Window{.stride = stride} && stride[0] > 1 && stride[1] > 1
               ? std::optional(StridedRead{node.inputs[0], stride})
               : std::nullopt;
  }
  const auto step_along = [&](const Node& any, int axis) {
    const auto* slice = std::get_if<op::Slice>(&any.op);
    const bool is_strided =
        slice != nullptr && slice->axis == axis && slice->start == 0 && slice->step > 1 &&
        slice->step <= op::kMaxWindowNumber &&
        slice->count == divide_up(rewriter.graph().shape(any.inputs[0])[axis], slice->step);
    return is_strided ? static_cast<int>(slice->step) : 0;
  };
  const std::optional<Node> rows = rewriter.private_producer<op::Slice>(node.inputs[0]);
  return rows && step_along(*rows, 2) > 0 && step_along(node, 3) > 0
             ? std::optional(
                   StridedRead{rows->inputs[0], {step_along(*rows, 2), step_along(node, 3)}})
             : std::nullopt;
}

std::optional<ValueId> compute_again(Rewriter& rewriter, const Node& node,
                                     const std::vector<bool>& is_fusable) {
  constexpr std::int64_t kMaxFusedChannels = 256;
  const std::optional<StridedRead> read = as_strided_read(rewriter, node);
  std::optional<Node> source =
      read && read->image < std::ssize(is_fusable) && is_fusable[read->image]
          ? rewriter.producer<op::Conv>(read->image)
          : std::nullopt;
  if (!source) {
    return std::nullopt;
  }
  Builder builder = rewriter.builder(source->name);
  auto& conv = std::get<op::Conv>(source->op);
  const Shape image = builder.shape(read->image);
  if (conv.window != op::Window{} || conv.groups != 1 || image[1] > kMaxFusedChannels ||
      image[1] < 2 * builder.shape(source->inputs[0])[1]) {
    return std::nullopt;
  }
  conv.window.stride = read->stride;
  for (ValueId& operand : std::span(source->inputs).subspan(3)) {
    operand = builder.with_rank(operand, 4);
    for (const int side : {0, 1}) {
      const std::int64_t count = divide_up(builder.shape(operand)[2 + side], read->stride[side]);
      operand = builder.slice(operand, {2 + side, 0, count, read->stride[side]});
    }
  }
  Node reader = node;
  reader.inputs[0] = builder.add(conv, source->inputs);
  if (auto* shortcut = std::get_if<op::Conv>(&reader.op)) {
    shortcut->window = {};
    return rewriter.graph().add(node.name, reader.op, reader.inputs);
  }
  return reader.inputs[0];
}

}  // namespace

void recompute_strided_pixels(Graph& graph) {
  const std::vector<bool> is_fusable = find_fusable_values(graph);
  Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) {
    return compute_again(rewriter, node, is_fusable);
  });
}

}  // namespace framejet
