#include "support/graphs/quantized_graphs.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/ir/reference.hpp"
#include "compiler/quant/quantize.hpp"
#include "compiler/quant/scales.hpp"

namespace framejet::test {
namespace {

using enum Function;

ValueId silu_conv(Net& net, ValueId x, std::int64_t channels, int size = 1, int stride = 1) {
  return net.silu(net.conv(x, channels, size, stride));
}

ValueId relu_conv(Net& net, ValueId x, std::int64_t channels, int size = 1, int stride = 1) {
  return net.apply(kRelu, {net.conv(x, channels, size, stride)});
}

ValueId stem(Net& net, std::int64_t channels) {
  return silu_conv(net, net.input({1, 3, 24, 20}), channels, 3, 2);
}

ValueId linear(Net& net, ValueId x, std::int64_t to) {
  return net.linear(x, {net.random({to, net.shape(x).back()}, -0.2F, 0.2F), net.random({to})});
}

ValueId max_pool(Net& net, ValueId x) {
  const op::Window window{.size = {5, 5}, .pad_before = {2, 2}, .pad_after = {2, 2}};
  return net.add(op::Pool{op::Pool::Kind::kMax, window}, {x});
}

ValueId doubled(Net& net, ValueId x) {
  op::Resize resize;
  for (const int axis : {2, 3}) {
    op::Resize::Axis& table = resize.axes.emplace_back(op::Resize::Axis{axis});
    for (int i = 0; i < 2 * net.shape(x)[axis]; ++i) {
      table.sources.push_back(i / 2);
      table.weights.push_back(1);
    }
  }
  return net.add(resize, {x});
}

constexpr GraphCase kInt8Cases[] = {
    {"split_and_concat",
     [](Net& net) {
       const ValueId both = silu_conv(net, stem(net, 16), 32);
       const ValueId first = net.slice(both, {1, 0, 16});
       const ValueId second = net.slice(both, {1, 16, 16});
       const ValueId deep = silu_conv(net, silu_conv(net, second, 16, 3), 16, 3);
       net.output(net.conv(net.concat(1, {first, second, net.apply(kAdd, {second, deep})}), 21));
     }},
    {"pooling_pyramid",
     [](Net& net) {
       const ValueId x = stem(net, 32);
       const ValueId once = max_pool(net, x);
       net.output(net.conv(net.concat(1, {x, once, max_pool(net, once)}), 24));
     }},
    {"upsampled_neck",
     [](Net& net) {
       const ValueId fine = stem(net, 32);
       const ValueId coarse = silu_conv(net, fine, 48, 3, 2);
       const ValueId joined = silu_conv(net, net.concat(1, {doubled(net, coarse), fine}), 32);
       net.output(net.conv(net.concat(1, {doubled(net, silu_conv(net, joined, 16, 3, 2)), joined}),
                           16, 3));
     }},
    {"bottlenecks",
     [](Net& net) {
       ValueId x = stem(net, 32);
       for (const bool projects : {true, false}) {
         const ValueId deep = net.conv(relu_conv(net, relu_conv(net, x, 16), 16, 3), 64);
         x = net.apply(kRelu, {net.apply(kAdd, {deep, projects ? net.conv(x, 64) : x})});
       }
       net.output(net.conv(x, 10));
     }},
    {"strided_shortcuts",
     [](Net& net) {
       ValueId x = stem(net, 32);
       for (const std::int64_t channels : {64, 128}) {
         const ValueId thin = relu_conv(net, relu_conv(net, x, 16), 16, 3, 2);
         x = net.apply(kRelu,
                       {net.apply(kAdd, {net.conv(x, channels, 1, 2), net.conv(thin, channels)})});
       }
       net.output(net.conv(x, 10));
     }},
    {"narrow_projection",
     [](Net& net) {
       const ValueId x = stem(net, 32);
       const ValueId deep = net.conv(relu_conv(net, x, 48, 3), 48, 3);
       net.output(net.conv(net.apply(kRelu, {net.apply(kAdd, {deep, net.conv(x, 48)})}), 10));
     }},
    {"ragged_and_depthwise",
     [](Net& net) {
       const ValueId x = net.silu(net.conv(stem(net, 24), 24, 3, 1, 24));
       const ValueId joined = net.concat(1, {silu_conv(net, x, 20), silu_conv(net, x, 12, 3)});
       net.output(net.conv(net.silu(net.conv(joined, 40, 3, 1, 2)), 5));
     }},
    {"feed_forward",
     [](Net& net) {
       const ValueId x = net.input({1, 19, 48});
       const ValueId normal = net.layer_norm(x, {net.random({48}), net.random({48})});
       net.output(
           net.apply(kAdd, {x, linear(net, net.apply(kGelu, {linear(net, normal, 96)}), 48)}));
     }},
    {"self_attention",
     [](Net& net) {
       const ValueId x = net.input({1, 83, 64});
       const auto part = [&] { return linear(net, x, 64); };
       net.output(net.apply(kAdd, {x, linear(net, net.attention(part(), part(), part(), 2), 64)}));
     }},
};

}  // namespace

Graph quantized(Graph graph) {
  remove_dead_nodes(graph);
  const std::vector<ScaleGroup> groups = find_scale_groups(graph);
  Graph open = graph;
  open.outputs.clear();
  std::vector<std::size_t> owners;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (const ValueId source : groups[i].sources) {
      open.add_output("", source);
      owners.push_back(i);
    }
  }
  std::vector<float> scales(groups.size());
  for (const std::vector<Tensor>& item : random_items(graph, 2)) {
    const std::vector<Tensor> sources = reference::run(open, item);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      for (const float value : sources[i].values<float>()) {
        scales[owners[i]] = std::max(scales[owners[i]], std::abs(value) / 127);
      }
    }
  }
  quantize(graph, groups, scales);
  return graph;
}

ValueId quantized_conv(Net& net, ValueId x, std::int64_t channels, const op::Window& window,
                       int groups) {
  const ValueId result = net.conv(x, channels, window, groups);
  Graph& graph = net.graph();
  const ValueId weights = graph.add_constant(rounded_weights(graph, graph.nodes.back()));
  graph.nodes.back().inputs[1] = weights;
  return result;
}

ValueId fake_quantize(Net& net, ValueId x, float scale) { return net.add(quantize_op(scale), {x}); }

std::span<const GraphCase> int8_cases() { return kInt8Cases; }

}  // namespace framejet::test
