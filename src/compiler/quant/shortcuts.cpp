#include "compiler/quant/shortcuts.hpp"

#include "base/int8.hpp"

namespace framejet {

bool can_be_joined(const Graph& graph, const Node& node, bool is_int8) {
  const auto* conv = std::get_if<op::Conv>(&node.op);
  if (conv == nullptr || conv->window != op::Window{.stride = conv->window.stride} ||
      conv->groups != 1 || !conv->epilogue.empty()) {
    return false;
  }
  const Shape& weights = graph.shape(node.inputs[1]);
  return weights[1] % (is_int8 ? 16 : 8) == 0 && weights[0] >= 2 * weights[1];
}

ValueId joined_weights(Builder& builder, const Node& first, const Node& second, double ratio) {
  return builder.concat({builder.apply(Function::kMul, {first.inputs[1], ratio}), second.inputs[1]},
                        1);
}

void round_weights_together(Graph& graph, Node& first, Node& second, double ratio) {
  Builder builder(graph);
  const ValueId joined = joined_weights(builder, first, second, ratio);
  const ValueId rounded = builder.constant(fake_quantize_weights(*graph.constant(joined)));
  const std::int64_t depth = builder.shape(first.inputs[1])[1];
  first.inputs[1] = builder.apply(Function::kDiv, {builder.slice(rounded, {1, 0, depth}), ratio});
  second.inputs[1] = builder.slice(rounded, {1, depth, builder.shape(second.inputs[1])[1]});
}

}  // namespace framejet
