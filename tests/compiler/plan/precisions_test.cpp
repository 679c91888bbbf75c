#include "compiler/ir/reference.hpp"
#include "compiler/plan/plan.hpp"
#include "framejet/error.hpp"
#include "support/environment.hpp"
#include "support/graphs/graph_cases.hpp"
#include "support/graphs/run_in_arena.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

using enum Function;
using test::Net;

/// Describes each step: a convolution's precision or else the operator, and its result's bit width.
std::string storage_of(const std::function<void(Net&)>& build,
                       std::vector<LayerPrecision> pins = {},
                       Precision precision = Precision::kFp16) {
  const Plan plan = make_plan(test::make_graph(build), {precision, true, std::move(pins)});
  std::string text;
  for (const Step& step : plan.steps) {
    const Node& node = plan.graph.nodes[step.node];
    const bool is_conv = std::holds_alternative<op::Conv>(node.op);
    text += fmt::format("{}{}:{}", text.empty() ? "" : " ",
                        is_conv ? to_string(step.precision) : name_of(node.op),
                        8 * size_bytes(plan.placements[node.outputs[0]].layout.element));
  }
  return text;
}

class RangeCase : public testing::TestWithParam<test::GraphCase> {};
INSTANTIATE_TEST_SUITE_P(, RangeCase, testing::ValuesIn(test::range_cases()),
                         testing::PrintToStringParamName());

TEST_P(RangeCase, SurvivesFloat16) {
  const Graph graph = test::make_graph(GetParam().build);
  const auto items = test::random_items(graph, 1);
  EXPECT_THAT(test::run_in_arena(make_plan(graph, {Precision::kFp16}), items)[0][0],
              test::is_close_to(reference::run(graph, items[0])[0], 1e-2));
}

TEST(Storage, BoxArithmeticStaysInFloat32) {
  EXPECT_EQ(storage_of([](Net& n) {
              const ValueId x = n.conv(n.input({1, 8, 4, 4}), 8);
              const ValueId far = n.apply(kAdd, {n.slice(x, {1, 0, 4}), 600.0});
              n.output(n.conv(n.slice(far, {1, 0, 2}), 4));
            }),
            "fp16:32 Elementwise:32 fp32:32 Elementwise:32");
}

TEST(Storage, FeaturesOfCoordinatesAreNarrowUnlessTheirLayerIsPinned) {
  const auto build = [](Net& n) {
    n.set_name("encode");
    const ValueId features = n.conv(n.input({1, 4, 3, 3}), 64);
    n.set_name("mix");
    n.output(n.conv(features, 8));
  };
  EXPECT_THAT(storage_of(build), testing::StartsWith("fp32:16 fp16"));
  EXPECT_THAT(storage_of(build, {{"encode", Precision::kFp32}}), testing::StartsWith("fp32:32"));
}

TEST(Storage, AResidualStreamIsWideAndItsBranchesNarrow) {
  EXPECT_EQ(storage_of([](Net& n) {
              const auto linear = [&](ValueId x) {
                return n.linear(x, {n.random({8, 8}), n.random({8})});
              };
              ValueId x = linear(n.input({1, 5, 8}));
              for (int block = 0; block < 2; ++block) {
                const ValueId normal = n.layer_norm(x, {n.random({8}), n.random({8})});
                x = n.apply(kAdd, {x, linear(n.apply(kGelu, {linear(normal)}))});
              }
              n.output(x);
            }),
            "Elementwise:16 fp16:32 Normalize:16 fp16:16 fp16:32 Normalize:16 fp16:16 fp16:32");
}

void three_layers(Net& n) {
  ValueId x = n.input({1, 8, 1, 1});
  for (const char* name : {"/stem/Conv", "/head[0]/Conv", "/head[1]/Conv"}) {
    n.set_name(name);
    x = n.conv(x, 8);
  }
  n.output(x);
}

TEST(Pins, APinnedLayerGetsWideInputsAndTheLastPinCounts) {
  EXPECT_EQ(storage_of(three_layers), "fp16:16 fp16:16 fp16:32");
  EXPECT_EQ(storage_of(three_layers, {{"*head*", Precision::kFp32},
                                      {"/head[?]/*", Precision::kTf32},
                                      {"*[1]*", Precision::kFp32}}),
            "fp16:32 tf32:32 fp32:32");
}

TEST(Pins, OneLayerMayBeNarrowInAWideNetwork) {
  EXPECT_EQ(storage_of(three_layers, {{"/stem/Conv", Precision::kFp16}}, Precision::kFp32),
            "fp16:32 fp32:32 fp32:32");
}

TEST(Pins, APatternThatMatchesNothingIsRefused) {
  EXPECT_THAT(
      [] {
        storage_of(three_layers, {{"head", Precision::kFp32}});
      },
      test::fails_with<ConfigError>("no layer is named like 'head'"));
}

}  // namespace
}  // namespace framejet
