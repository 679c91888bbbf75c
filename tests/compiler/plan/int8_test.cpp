#include <algorithm>

#include "base/int8.hpp"
#include "compiler/ir/reference.hpp"
#include "compiler/plan/axis_orders.hpp"
#include "compiler/plan/plan.hpp"
#include "support/graphs/quantized_graphs.hpp"
#include "support/graphs/random_graph.hpp"
#include "support/graphs/run_in_arena.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

using test::fake_quantize;
using test::Net;
using test::quantized_conv;
using testing::ElementsAre;

/// Matches a list with exactly this many elements that match `like`. GoogleTest 1.11 lacks `Times`.
auto has_steps(int count, const testing::Matcher<const std::string&>& like) {
  const auto count_in = [like](const std::vector<std::string>& steps) {
    return std::count_if(steps.begin(), steps.end(), testing::Matches(like));
  };
  return testing::ResultOf(count_in, count);
}

/// Checks the plan's results, and describes each step as "operator precision stored-type".
std::vector<std::string> int8_steps(const Graph& graph, double tolerance = 1e-2,
                                    const PlanOptions& options = {Precision::kInt8, true}) {
  const Plan plan = make_plan(graph, options);
  const auto items = test::random_items(graph, 2);
  for (const test::StepOrder order : {test::StepOrder::kListed, test::StepOrder::kLatestFirst}) {
    const auto results = test::run_in_arena(plan, items, order);
    for (std::size_t item = 0; item < items.size(); ++item) {
      const std::vector<Tensor> expected = reference::run(graph, items[item]);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        EXPECT_LE(test::relative_error(results[item][i], expected[i]), tolerance);
      }
    }
  }
  std::vector<std::string> steps;
  for (const Step& step : plan.steps) {
    const Node& node = plan.graph.nodes[step.node];
    if (step.precision == Precision::kInt8) {
      const Placement& image = plan.placements[node.inputs[0]];
      EXPECT_TRUE(conv_can_read(image, DataType::kInt8) && image.layout.scale > 0) << node.name;
    }
    steps.push_back(std::string(name_of(node.op)) + ' ' + std::string(to_string(step.precision)) +
                    ' ' + std::string(to_string(plan.placements[node.outputs[0]].layout.element)));
  }
  return steps;
}

Graph quantized_case(std::string_view name) {
  const auto found = std::ranges::find(test::int8_cases(), name, &test::GraphCase::name);
  return test::quantized(test::make_graph(found->build));
}

std::vector<std::string> steps_of_case(std::string_view name) {
  return int8_steps(quantized_case(name), 2e-2);
}

constexpr const char* kFirst = "Conv fp16 int8";
constexpr const char* kInner = "Conv int8 int8";
constexpr const char* kLast = "Conv int8 float16";
constexpr const char* kToOutput = "Elementwise fp16 float32";
constexpr const char* kToInt8 = "Elementwise fp16 int8";

TEST(Int8Plan, StaysInt8ThroughSplitsAndConcats) {
  EXPECT_THAT(steps_of_case("split_and_concat"),
              ElementsAre(kFirst, kInner, kInner, kInner, kLast, kToOutput));
}

TEST(Int8Plan, StaysInt8ThroughMaxPools) {
  EXPECT_THAT(steps_of_case("pooling_pyramid"),
              ElementsAre(kFirst, "Pool fp16 int8", "Pool fp16 int8", kLast, kToOutput));
}

TEST(Int8Plan, FoldsUpsamplingOrKeepsItInt8) {
  const std::vector<std::string> steps = steps_of_case("upsampled_neck");
  EXPECT_THAT(steps, has_steps(1, "Resize fp16 int8"));
  EXPECT_THAT(steps, has_steps(5, testing::StartsWith("Conv int8")));
}

TEST(Int8Plan, KeepsResidualsAndProjectionsInt8) {
  EXPECT_THAT(steps_of_case("narrow_projection"),
              ElementsAre(kFirst, kInner, kInner, kInner, kLast, kToOutput));
}

TEST(Int8Plan, JoinsTheShortcutsOfACalibratedModel) {
  EXPECT_THAT(steps_of_case("bottlenecks"), ElementsAre(kFirst, kInner, kInner, kInner, kInner,
                                                        kInner, kInner, kLast, kToOutput));
  EXPECT_THAT(steps_of_case("strided_shortcuts"), has_steps(7, testing::StartsWith("Conv int8")));
}

TEST(Int8Plan, RunsAShortcutBesideItsBlockForOneSmallItem) {
  const PlanOptions options{
      .precision = Precision::kInt8, .native_ports = true, .is_for_one_item = true};
  EXPECT_THAT(int8_steps(quantized_case("bottlenecks"), 2e-2, options),
              has_steps(8, testing::StartsWith("Conv int8")));
}

TEST(Int8Plan, LeavesAShortcutWhoseWeightsWereRoundedApart) {
  const Graph graph = test::make_graph([](Net& net) {
    const ValueId x = fake_quantize(net, net.input({1, 16, 6, 5}), 0.01F);
    const ValueId deep = fake_quantize(net, quantized_conv(net, x, 16), 0.03F);
    net.output(
        net.apply(Function::kAdd, {quantized_conv(net, deep, 32), quantized_conv(net, x, 32)}));
  });
  EXPECT_THAT(int8_steps(graph), has_steps(3, testing::StartsWith("Conv int8")));
}

TEST(Int8Plan, PairsAnAttentionWithItsQuantization) {
  const Plan plan = make_plan(quantized_case("self_attention"), {Precision::kInt8});
  EXPECT_TRUE(std::ranges::any_of(plan.pairs, [&](const StepPair& pair) {
    return holds_any<op::Attention>(plan.graph.nodes[plan.steps[pair.first].node].op);
  }));
}

TEST(Int8Plan, TakesRaggedChannelsAndGroups) {
  EXPECT_THAT(steps_of_case("ragged_and_depthwise"),
              has_steps(5, testing::StartsWith("Conv int8")));
}

TEST(Int8Plan, QuantizesInTheEpilogueOfANorm) {
  EXPECT_THAT(steps_of_case("feed_forward"),
              ElementsAre("Normalize fp16 int8", kInner, "Conv int8 float32"));
}

TEST(Int8Plan, MovesAQuantizationInFrontOfAConcat) {
  const Graph graph = test::make_graph([](Net& net) {
    const ValueId x = net.input({1, 16, 6, 5});
    const ValueId parts =
        net.concat(1, {net.silu(quantized_conv(net, fake_quantize(net, x, 0.01F), 16)),
                       quantized_conv(net, fake_quantize(net, x, 0.01F), 32)});
    net.output(quantized_conv(net, fake_quantize(net, fake_quantize(net, parts, 0.03F), 0.03F), 8));
  });
  EXPECT_THAT(int8_steps(graph), ElementsAre(kToInt8, kInner, kInner, kLast, kToOutput));
}

TEST(Int8Plan, FusesAQuantizationAfterEveryOperator) {
  const Graph graph = test::make_graph([](Net& net) {
    const ValueId x = fake_quantize(net, net.input({1, 16, 6, 5}), 0.01F);
    const ValueId sums = fake_quantize(net, quantized_conv(net, x, 16), 0.03F);
    const ValueId gate = fake_quantize(net, net.apply(Function::kSigmoid, {sums}), 0.008F);
    const ValueId silu = fake_quantize(net, net.apply(Function::kMul, {sums, gate}), 0.02F);
    const ValueId sum = fake_quantize(net, net.apply(Function::kAdd, {x, silu}), 0.04F);
    net.output(quantized_conv(net, sum, 8));
  });
  EXPECT_THAT(int8_steps(graph), ElementsAre(kToInt8, kInner, kLast, kToOutput));
}

TEST(Int8Plan, JoinsOnlySiblingsOfOneScale) {
  for (const float other : {0.03F, 0.02F}) {
    const Graph graph = test::make_graph([&](Net& net) {
      const ValueId x = fake_quantize(net, net.input({1, 16, 6, 5}), 0.01F);
      net.output(quantized_conv(net, fake_quantize(net, quantized_conv(net, x, 16), 0.03F), 8));
      net.output(quantized_conv(net, fake_quantize(net, quantized_conv(net, x, 32), other), 8));
    });
    EXPECT_THAT(int8_steps(graph), has_steps(other == 0.03F ? 1 : 2, kInner));
  }
}

TEST(Int8Plan, DoesNotSumQuantizedWeights) {
  const Graph graph = test::make_graph([](Net& net) {
    const ValueId x = fake_quantize(net, net.input({1, 16, 6, 5}), 0.01F);
    net.output(net.apply(Function::kAdd, {quantized_conv(net, x, 16), quantized_conv(net, x, 16)}));
  });
  EXPECT_THAT(int8_steps(graph), has_steps(2, testing::StartsWith("Conv int8")));
}

TEST(Int8Plan, LeavesInFloatWhatHasMixedScalesOrPlainWeights) {
  const Graph graph = test::make_graph([](Net& net) {
    const ValueId x = net.input({1, 16, 6, 5});
    const ValueId fine = fake_quantize(net, x, 0.01F);
    net.output(quantized_conv(net, net.concat(1, {fine, fake_quantize(net, x, 0.02F)}), 8));
    net.output(net.conv(fine, 8));
  });
  EXPECT_THAT(int8_steps(graph), testing::Each(testing::Not(testing::HasSubstr("int8"))));
}

TEST(Int8Plan, GivesTheSameResultsWithAnyValueKeptFromInt8) {
  const Graph graph = test::quantized(test::make_graph(test::int8_cases()[0].build));
  const Plan plan = make_plan(graph, {Precision::kInt8});
  PlanOptions all_kept{Precision::kInt8};
  for (const Node& node : plan.graph.nodes) {
    if (plan.placements[node.outputs[0]].layout.scale > 0) {
      int8_steps(graph, 2e-2, {.precision = Precision::kInt8, .kept_from_int8 = node.outputs});
      all_kept.kept_from_int8.push_back(node.outputs[0]);
    }
  }
  EXPECT_THAT(int8_steps(graph, 2e-2, all_kept),
              testing::Each(testing::Not(testing::HasSubstr("int8"))));
}

TEST(Int8Plan, ObeysPins) {
  const Graph graph = test::make_graph([](Net& net) {
    const ValueId x = fake_quantize(net, net.input({1, 16, 6, 5}), 0.01F);
    net.output(quantized_conv(net, x, 8));
    net.set_name("pinned");
    net.output(quantized_conv(net, x, 8));
  });
  for (const auto& [usual, pin] : {std::pair(Precision::kInt8, Precision::kFp32),
                                   std::pair(Precision::kFp16, Precision::kInt8)}) {
    EXPECT_THAT(int8_steps(graph, 1e-2, {usual, false, {{"pinned", pin}}}),
                has_steps(1, testing::StartsWith("Conv int8")));
  }
}

TEST(Int8Plan, PairsTheFirstLayersPixelsBehindAQuantization) {
  const Graph graph = test::make_graph([](Net& net) {
    const op::Window window{{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}};
    net.output(quantized_conv(net, fake_quantize(net, net.input({1, 3, 8, 8}), 0.01F), 16, window));
  });
  EXPECT_THAT(int8_steps(graph),
              ElementsAre("Elementwise fp16 float16", "Conv fp16 float16", kToOutput));
}

TEST(Int8Plan, KeepsTheResultsOfEveryCaseAndOfRandomGraphs) {
  std::vector<Graph> graphs;
  for (const test::GraphCase& graph_case : test::network_cases()) {
    graphs.push_back(test::make_graph(graph_case.build));
  }
  for (unsigned seed = 0; seed < 400; ++seed) {
    graphs.push_back(test::random_graph(seed));
  }
  std::ptrdiff_t layers = 0;
  for (std::size_t i = 0; i < graphs.size() && !HasFailure(); ++i) {
    SCOPED_TRACE(i);
    layers += std::ranges::count_if(
        int8_steps(test::quantized(graphs[i]), 5e-2, {Precision::kInt8, i % 2 == 0}),
        [](const std::string& step) { return step.starts_with("Conv int8"); });
  }
  EXPECT_GE(layers, 100);
}

TEST(WeightScales, AreFoundAgainAfterRoundingAndScaling) {
  const Tensor plain = test::random_tensor({3, 40}, 1);
  EXPECT_EQ(find_weight_scales(plain), std::nullopt);
  Tensor rounded = fake_quantize_weights(plain);
  EXPECT_LT(test::relative_error(rounded, plain), 0.005);
  const std::vector<float> scales = find_weight_scales(rounded).value();
  for (float& weight : rounded.values<float>()) {
    weight *= -3;
  }
  EXPECT_FLOAT_EQ(find_weight_scales(rounded).value()[2], 3 * scales[2]);
}

}  // namespace
}  // namespace framejet
