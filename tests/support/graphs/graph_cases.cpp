#include "support/graphs/graph_cases.hpp"

#include <cmath>

#include "support/tensors.hpp"

namespace framejet::test {
namespace {

using enum Function;
using Kind = op::Reduce::Kind;

constexpr GraphCase kConvCases[] = {
    {"pointwise",
     [](Net& n) {
       n.output(n.silu(n.conv(n.input({1, 48, 9, 13}), 32)));
     }},
    {"pointwise_deep",
     [](Net& n) {
       n.output(n.conv(n.input({1, 520, 5, 7}), 85));
     }},
    {"pointwise_strided",
     [](Net& n) {
       n.output(n.conv(n.input({2, 24, 9, 7}), 40, 1, 2));
     }},
    {"pointwise_past_16_bits",
     [](Net& n) {
       n.output(n.conv(n.input({1, 5, 260, 255}), 1));
     }},
    {"one_channel",
     [](Net& n) {
       n.output(n.conv(n.input({1, 1, 11, 6}), 1, 3));
     }},
    {"thin",
     [](Net& n) {
       n.output(n.silu(n.conv(n.input({1, 16, 23, 37}), 16, 3)));
     }},
    {"odd_channels",
     [](Net& n) {
       n.output(n.conv(n.input({2, 19, 10, 11}), 27, 3));
     }},
    {"strided",
     [](Net& n) {
       n.output(n.conv(n.input({1, 32, 21, 18}), 80, 3, 2));
     }},
    {"deep",
     [](Net& n) {
       n.output(n.conv(n.input({1, 136, 7, 20}), 64, 3));
     }},
    {"first_layer",
     [](Net& n) {
       n.output(n.conv(n.input({1, 3, 30, 38}), 24, 7, 2));
     }},
    {"grouped",
     [](Net& n) {
       n.output(n.conv(n.input({1, 48, 8, 9}), 72, 3, 1, 3));
     }},
    {"thin_groups",
     [](Net& n) {
       n.output(n.conv(n.input({1, 24, 8, 9}), 48, 3, 1, 12));
     }},
    {"groups_merged_into_one",
     [](Net& n) {
       n.output(n.conv(n.input({1, 42, 8, 9}), 30, 3, 1, 6));
     }},
    {"lopsided",
     [](Net& n) {
       n.output(n.conv(n.input({1, 8, 14, 19}), 16, {{2, 5}, {1, 3}, {3, 2}, {0, 4}, {2, 1}}));
     }},
    {"residual",
     [](Net& n) {
       const ValueId x = n.input({1, 32, 12, 10});
       const ValueId sum = n.apply(kAdd, {n.conv(x, 32, 3), x});
       n.output(n.apply(kLeakyRelu, {sum, n.random({32, 1, 1})}));
     }},
    {"lopsided_unstrided",
     [](Net& n) {
       n.output(n.conv(n.input({2, 40, 14, 19}), 48, {{2, 5}, {1, 1}, {3, 2}, {0, 4}, {2, 1}}));
     }},
    {"unpadded",
     [](Net& n) {
       n.output(n.conv(n.input({1, 64, 19, 23}), 96, {{3, 3}}));
     }},
    {"wide",
     [](Net& n) {
       n.output(n.conv(n.input({1, 256, 9, 11}), 250, 3));
     }},
    {"wide_residual",
     [](Net& n) {
       const ValueId sum =
           n.apply(kAdd, {n.conv(n.input({1, 768, 3, 37}), 384), n.input({384, 3, 37})});
       n.output(n.conv(n.apply(kGelu, {sum}), 8));
     }},
    {"depthwise",
     [](Net& n) {
       n.output(n.silu(n.conv(n.input({1, 24, 9, 11}), 24, 3, 1, 24)));
     }},
    {"depthwise_odd",
     [](Net& n) {
       n.output(n.conv(n.input({2, 13, 12, 9}), 13, 5, 2, 13));
     }},
    {"depthwise_large",
     [](Net& n) {
       n.output(n.conv(n.input({1, 20, 17, 30}), 20, 7, 1, 20));
     }},
    {"depthwise_dilated",
     [](Net& n) {
       const ValueId x = n.input({1, 8, 9, 10});
       n.output(n.apply(kAdd, {n.conv(x, 8, {{3, 3}, {1, 1}, {2, 2}, {2, 2}, {2, 2}}, 8), x}));
     }},
};

void float_functions(Net& n) {
  const ValueId x = n.apply(kMul, {n.input({3, 7}), 4.0});
  const ValueId y = n.input({7});
  ValueId sum = n.apply(kLog, {n.apply(kSqrt, {n.apply(kAdd, {n.apply(kAbs, {x}), 1.0})})});
  for (const Function function : {kNeg, kSign, kFloor, kCeil, kRound, kExp, kSin, kCos, kTanh, kErf,
                                  kRelu, kSilu, kSoftplus, kHardSwish, kGelu, kGeluTanh}) {
    sum = n.apply(kAdd, {sum, n.apply(function, {x})});
  }
  for (const Function function : {kSub, kMin, kMax, kMod, kFmod, kLeakyRelu}) {
    sum = n.apply(kAdd, {sum, n.apply(function, {x, y})});
  }
  n.output(n.apply(kDiv, {sum, n.apply(kPow, {3.0, y})}));
}

void integer_functions(Net& n) {
  const ValueId a = n.input({5, 6}, DataType::kInt64);
  const ValueId b = n.cast(n.input({5, 1}, DataType::kInt32), DataType::kInt64);
  const ValueId odd = n.apply(kXor, {n.apply(kLess, {a, b}), n.input({6}, DataType::kBool)});
  const ValueId any = n.apply(kOr, {odd, n.apply(kNot, {n.apply(kLessOrEqual, {a, 2.0})})});
  n.output(
      n.apply(kSelect, {any, n.apply(kMod, {a, b}), n.apply(kDiv, {n.apply(kMul, {a, 3.0}), b})}));
  n.output(n.cast(n.apply(kMul, {n.input({4, 9}), 400.0}), DataType::kUint8));
}

void pools(Net& n) {
  using enum op::Pool::Kind;
  const ValueId x = n.conv(n.input({1, 8, 11, 10}), 20);
  const op::Window window{{3, 2}, {2, 2}, {1, 2}, {1, 1}, {1, 0}};
  n.output(n.conv(n.add(op::Pool{kMax, window}, {x}), 8));
  n.output(n.add(op::Pool{kAverage, window, true}, {x}));
  n.output(n.add(op::Pool{kAverageWithPadding, window, true}, {n.input({2, 3, 8, 9})}));
}

void resizes(Net& n) {
  const ValueId x = n.conv(n.input({1, 8, 2, 3}), 16);
  const op::Resize::Axis rows{2, 1, {0, 0, 1, 1}, {1, 1, 1, 1}};
  const op::Resize::Axis columns{3, 2, {0, 1, 1, 2, 2, 2}, {0.75F, 0.25F, 0.5F, 0.5F, 1, 0}};
  n.output(n.conv(n.add(op::Resize{{rows}}, {x}), 8));
  n.output(n.add(op::Resize{{rows, columns}}, {x}));
  n.output(n.pick(n.input({2, 3, 4}, DataType::kInt64), 2, {3, 0, 0}));
}

void rows(Net& n) {
  for (const int axis : {0, 2}) {
    const ValueId x = n.input({70, 3, 200});
    n.output(n.add(op::Softmax{axis}, {x}));
    n.output(n.add(op::Normalize{axis, 1e-5F}, {x}));
    n.output(n.add(op::Reduce{axis == 0 ? Kind::kArgMax : Kind::kArgMin, {axis}}, {x}));
  }
  n.output(n.add(op::Softmax{1}, {n.input({2, 5001})}));
}

void reductions(Net& n) {
  const ValueId x = n.conv(n.input({1, 8, 9, 11}), 20);
  n.output(n.add(op::Reduce{Kind::kMean, {2, 3}}, {x}));
  n.output(n.add(op::Reduce{Kind::kMax, {1}}, {x}));
  n.output(n.add(op::Reduce{Kind::kSum, {0, 1, 2}}, {n.input({3, 50, 4}, DataType::kInt32)}));
  n.output(n.add(op::Reduce{Kind::kMin, {0}}, {n.input({9, 2}, DataType::kInt64)}));
  n.output(n.add(op::Reduce{Kind::kProduct, {1}}, {n.input({4, 3})}));
}

void selections(Net& n) {
  const ValueId x = n.input({2, 1500});
  const std::vector<ValueId> best = n.add_node(op::TopK{1, 40}, {x});
  n.output(best[0]);
  n.output(n.add(op::Gather{1}, {n.input({1, 1500}), best[1]}));
  // Small integers produce many ties.
  n.output(n.add_node(op::TopK{0, 100, false}, {n.input({700, 2}, DataType::kInt64)})[1]);
  n.output(n.add_node(op::TopK{0, 3}, {n.input({9}, DataType::kInt32)})[1]);
  n.output(n.add(op::Gather{0}, {n.input({4, 3}), n.input({6, 3}, DataType::kInt32)}));
}

void products(Net& n) {
  const ValueId left = n.transpose(n.input({2, 35, 70}), {0, 2, 1});
  n.output(n.matmul(left, n.input({1, 35, 67})));
  const ValueId pixels = n.reshape(n.conv(n.input({1, 8, 5, 9}), 40), {1, 40, 45});
  n.output(n.matmul(n.transpose(pixels, {0, 2, 1}), pixels));
  n.output(n.matmul(n.input({1, 3}), n.input({3, 1})));
}

void attentions(Net& n) {
  const auto heads = [&](std::int64_t tokens, std::int64_t depth) {
    const ValueId pixels = n.conv(n.input({1, 8, 1, tokens}), 2 * depth);
    return n.transpose(n.reshape(pixels, {2, depth, tokens}), {0, 2, 1});
  };
  n.output(n.add(op::Attention{0.5F}, {heads(70, 40), heads(150, 40), heads(150, 24)}));
  // The mask hides every key from the first row, and one whole tile of keys from the other rows.
  Tensor mask({DataType::kFloat32, {1, 1, 5, 67}});
  for (int i = 0; i < mask.size(); ++i) {
    mask.values<float>()[i] = i < 67 || i % 67 < 64 ? -INFINITY : 0.1F * static_cast<float>(i % 7);
  }
  n.output(n.add(op::Attention{2}, {n.input({2, 3, 5, 7}), n.input({2, 1, 67, 7}),
                                    n.random({1, 3, 67, 9}), n.constant(mask)}));
}

/// Heads that the TMA can read, with one tile of keys and many, and with one panel and several.
void long_attentions(Net& n) {
  const auto heads = [&](std::int64_t count, std::int64_t tokens, std::int64_t depth) {
    const ValueId pixels = n.conv(n.input({2, 8, 1, tokens}), count * depth);
    return n.transpose(n.reshape(pixels, {2, count, depth, tokens}), {0, 1, 3, 2});
  };
  n.output(n.add(op::Attention{1}, {heads(3, 197, 64), heads(3, 197, 64), heads(3, 197, 64)}));
  n.output(n.add(op::Attention{2}, {heads(2, 70, 32), heads(1, 650, 32), heads(1, 650, 16)}));
  n.output(n.add(op::Attention{-0.5F}, {heads(1, 130, 80), heads(1, 256, 80), heads(1, 256, 128)}));
  for (const ValueId bias : {n.random({1, 2, 66, 150}), n.input({2, 1, 1, 150})}) {
    n.output(
        n.add(op::Attention{1}, {heads(2, 66, 16), heads(2, 150, 16), heads(2, 150, 32), bias}));
  }
}

void scatters(Net& n) {
  using enum op::Scatter::Kind;
  const ValueId positions = n.input({40, 3}, DataType::kInt64);
  n.output(n.add(op::Scatter{0, kReplace}, {n.input({5, 4}), positions, n.input({40, 3})}));
  n.output(n.add(op::Scatter{1, kAdd}, {n.input({41, 900}, DataType::kInt32), positions,
                                        n.input({40, 3}, DataType::kInt32)}));
  n.output(n.add(op::RunningSum{1}, {n.input({11, 70})}));
  n.output(n.add(op::RunningSum{0}, {n.input({33, 2}, DataType::kInt64)}));
}

void samples(Net& n) {
  const auto coordinates = [&] { return n.apply(kMul, {n.input({2, 1, 9, 4}), 6.0}); };
  const ValueId image = n.conv(n.input({2, 8, 4, 5}), 20);
  n.output(n.add(op::Sample{}, {image, coordinates(), coordinates()}));
  n.output(n.add(op::Nms{20, 0.3F, 0.5F}, {n.input({2, 300, 4}), n.input({2, 3, 300})}));
  n.output(n.add(op::Nms{9, 0.1F, 0}, {n.input({1, 9, 4}), n.input({1, 1, 9})}));
}

/// `x * scale`, and the sign of x as an int32.
class ScaleAndSign final : public CustomOperator {
  std::string_view name() const override { return "ScaleAndSign"; }

  std::vector<TensorType> infer(std::span<const TensorType> inputs) const override {
    return {inputs[0], {DataType::kInt32, inputs[0].shape}};
  }

  std::vector<Tensor> evaluate(std::span<const Tensor> inputs) const override {
    std::vector outputs{Tensor(inputs[0].type()), Tensor({DataType::kInt32, inputs[0].shape()})};
    for (int i = 0; i < inputs[0].size(); ++i) {
      const float x = inputs[0].values<float>()[i];
      outputs[0].values<float>()[i] = x * inputs[1].values<float>()[0];
      outputs[1].values<std::int32_t>()[i] = x < 0 ? -1 : 1;
    }
    return outputs;
  }

  CustomKernel kernel(std::span<const TensorType> inputs) const override {
    return {R"(template <typename Float>
               void run(int i, const Float* x, const Float* scale, Float* scaled, int* sign) {
                 scaled[i] = convert<Float>(convert<float>(x[i]) * convert<float>(*scale));
                 sign[i] = convert<float>(x[i]) < 0 ? -1 : 1;
               })",
            element_count(inputs[0].shape)};
  }
};

void plugin(Net& n) {
  const ValueId turned = n.transpose(n.input({1, 5, 8, 3}), {0, 2, 1, 3});
  const std::vector<ValueId> results =
      n.add_node(op::Custom{std::make_shared<ScaleAndSign>()}, {turned, n.scalar(1.5)});
  n.output(n.concat(1, {results[0], n.conv(results[0], 8)}));
  n.output(results[1]);
}

constexpr GraphCase kOperatorCases[] = {
    {"float_functions", float_functions},
    {"integer_functions", integer_functions},
    {"pools", pools},
    {"resizes", resizes},
    {"rows", rows},
    {"reductions", reductions},
    {"selections", selections},
    {"products", products},
    {"attentions", attentions},
    {"long_attentions", long_attentions},
    {"scatters", scatters},
    {"samples", samples},
    {"plugin", plugin},
    {"pads",
     [](Net& n) {
       n.output(n.add(op::Pad{{1, 0, 3}, {0, 2, 1}, -2.5}, {n.input({2, 3, 4})}));
       n.output(n.add(op::Pad{{2, 0}, {1, 0}, 7}, {n.input({3, 8}, DataType::kUint8)}));
     }},
    {"views",
     [](Net& n) {
       const ValueId x = n.input({4, 6, 20});
       n.output(n.reshape(n.transpose(x, {2, 0, 1}), {10, 48}));
       n.output(n.expand(n.slice(n.slice(x, {2, 18, 5, -3}), {0, 1, 1}), {3, 6, 5}));
       n.output(x);
       n.output(n.apply(kNeg, {n.input({})}));
     }},
    {"concats",
     [](Net& n) {
       const ValueId x = n.apply(kRelu, {n.input({2, 5})});
       const ValueId twice = n.concat(1, {x, n.random({2, 3}), x});
       n.output(n.concat(0, {twice, n.input({1, 13})}));
       n.output(twice);
       n.output(twice);
     }},
};

}  // namespace

ValueId Net::input(const Shape& shape, DataType type) {
  return graph().add_input("input" + std::to_string(graph().inputs.size()), {type, shape});
}

void Net::output(ValueId value) {
  graph().add_output("output" + std::to_string(graph().outputs.size()), value);
}

ValueId Net::random(const Shape& shape, float low, float high) {
  return constant(random_tensor(shape, seed_++, low, high));
}

ValueId Net::conv(ValueId x, std::int64_t channels, const op::Window& window, int groups) {
  const Shape weights{channels, shape(x)[1] / groups, window.size[0], window.size[1]};
  const float bound = std::sqrt(3.0F * channels / element_count(weights));
  return add(op::Conv{window, groups}, {x, random(weights, -bound, bound), random({channels})});
}

ValueId Net::conv(ValueId x, std::int64_t channels, int size, int stride, int groups) {
  const std::array<int, 2> half{size / 2, size / 2};
  return conv(x, channels, {{size, size}, {stride, stride}, {1, 1}, half, half}, groups);
}

ValueId Net::silu(ValueId x) { return apply(kMul, {x, apply(kSigmoid, {x})}); }

ValueId Net::spelled_out_norm(ValueId x, std::vector<int> axes) {
  const op::Reduce mean{op::Reduce::Kind::kMean, std::move(axes)};
  const ValueId centred = apply(kSub, {x, add(mean, {x})});
  const ValueId variance = add(mean, {apply(kPow, {centred, 2.0})});
  return apply(kDiv, {centred, apply(kSqrt, {apply(kAdd, {variance, 1e-5})})});
}

ValueId Net::concat(int axis, std::vector<ValueId> parts) {
  return add(op::Concat{axis}, std::move(parts));
}

Graph make_graph(const std::function<void(Net&)>& build) {
  Graph graph;
  Net net(graph);
  build(net);
  return graph;
}

std::span<const GraphCase> conv_cases() { return kConvCases; }
std::span<const GraphCase> operator_cases() { return kOperatorCases; }

std::vector<GraphCase> all_cases() {
  std::vector<GraphCase> cases;
  for (const std::span<const GraphCase> some : {conv_cases(), operator_cases(), network_cases()}) {
    cases.insert(cases.end(), some.begin(), some.end());
  }
  return cases;
}

Tensor random_value(const TensorType& type, unsigned seed) {
  if (is_float(type.element)) {
    return random_tensor(type.shape, seed).cast(DataType::kFloat16).cast(type.element);
  }
  const float bound = type.element == DataType::kBool ? 2 : 7;
  return random_tensor(type.shape, seed, -bound, bound).cast(DataType::kInt32).cast(type.element);
}

std::vector<std::vector<Tensor>> random_items(const Graph& graph, int count) {
  std::vector<std::vector<Tensor>> items(count);
  unsigned seed = 1000;
  for (std::vector<Tensor>& item : items) {
    for (const Port& input : graph.inputs) {
      item.push_back(random_value(graph.type(input.value), seed++));
    }
  }
  return items;
}

}  // namespace framejet::test
