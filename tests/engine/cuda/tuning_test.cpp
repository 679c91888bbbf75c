// Fused pairs, runs of INT8 layers, and tuned engines.

#include <algorithm>

#include "compiler/ir/reference.hpp"
#include "engine/autotune/int8_runs.hpp"
#include "engine/cuda/cuda_engine.hpp"
#include "engine/cuda/layers.hpp"
#include "support/environment.hpp"
#include "support/graphs/graph_cases.hpp"
#include "support/graphs/quantized_graphs.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

using test::Net;
using testing::ElementsAre;
using testing::FieldsAre;

/// Step 0 is a copy of the input, and steps 1 to 7 are the convolutions.
void two_bottlenecks(Net& n) {
  const auto relu = [&](ValueId x) { return n.apply(Function::kRelu, {x}); };
  ValueId x = relu(n.conv(n.input({1, 16, 28, 30}), 64, 3));
  for (int block = 0; block < 2; ++block) {
    x = relu(n.apply(Function::kAdd, {n.conv(relu(n.conv(relu(n.conv(x, 32)), 32, 3)), 64), x}));
  }
  n.output(x);
}

TEST(Pairs, AreFoundWhereTheSecondReadsFirst) {
  EXPECT_THAT(make_plan(test::make_graph(two_bottlenecks), {}).pairs,
              ElementsAre(FieldsAre(1, 2, true), FieldsAre(3, 4, false), FieldsAre(4, 5, true),
                          FieldsAre(6, 7, false)));
}

TEST(Pairs, AreNotFoundWhereAnotherReaderNeedNotWait) {
  const auto build = [](Net& n) {
    const ValueId x = n.conv(n.input({1, 16, 6, 5}), 32, 3);
    n.output(n.conv(x, 16));
    n.output(n.conv(x, 16, 3));
  };
  EXPECT_THAT(make_plan(test::make_graph(build), {}).pairs, testing::IsEmpty());
}

/// The names of the fused tactics that the rule ranks first for a network's pairs on an H100.
std::vector<std::string> fused_tactics(std::string_view network) {
  const auto build =
      std::ranges::find(test::network_cases(), network, &test::GraphCase::name)->build;
  const Plan plan = make_plan(test::make_graph(build), {.native_ports = true});
  const std::vector<Layer> layers = layers_of(plan);
  std::vector<std::string> names;
  for (const StepPair& pair : plan.pairs) {
    for (const Tactic& tactic : find_tactics(layers_of(pair, layers), {test::gpu_of(90), 64})) {
      names.push_back(tactic.name());
    }
  }
  return names;
}

TEST(Pairs, GiveNormsMeansAndProloguesNoKernelOfTheirOwn) {
  const auto have = [](const char* text, int count) {
    const auto count_in = [text](const std::vector<std::string>& names) {
      return std::ranges::count_if(names, testing::Matches(testing::HasSubstr(text)));
    };
    return testing::ResultOf(count_in, count);
  };
  EXPECT_THAT(fused_tactics("residual_streams"), have("then a norm", 3));
  EXPECT_THAT(fused_tactics("convnext_block"), have("then a norm", 2));
  EXPECT_THAT(fused_tactics("dense_block"), have("after a prologue", 3));
  EXPECT_THAT(fused_tactics("squeeze_and_excite"), have("after a prologue", 2));
  EXPECT_THAT(fused_tactics("squeeze_and_excite"), have("conv_depthwise_mean", 2));
  EXPECT_THAT(fused_tactics("pooled_stem"), have("then a pool", 1));
  EXPECT_THAT(fused_tactics("positioned_tokens"), have("after a prologue", 1));
}

TEST(Pairs, NeverWriteOverWhatTheirFirstReads) {
  const Plan plan = make_plan(test::make_graph([](Net& n) {
                                ValueId x = n.input({1, 16, 6, 5});
                                for (int i = 0; i < 4; ++i) {
                                  x = n.conv(n.silu(n.conv(x, 16, 3)), 16);
                                }
                                n.output(x);
                              }),
                              {});
  ASSERT_EQ(plan.pairs.size(), 4);
  for (const StepPair& pair : plan.pairs) {
    const auto node = [&](int step) { return plan.graph.nodes[plan.steps[step].node]; };
    const Buffer& read = plan.buffers[plan.placements[node(pair.first).inputs[0]].buffer];
    const Buffer& written = plan.buffers[plan.placements[node(pair.second).outputs[0]].buffer];
    EXPECT_TRUE(read.offset_bytes >= written.offset_bytes + written.bytes ||
                written.offset_bytes >= read.offset_bytes + read.bytes);
  }
}

TEST(Int8Runs, ChangeTheirPrecisionApart) {
  Graph graph = test::make_graph([](Net& n) {
    for (int tower = 0; tower < 2; ++tower) {
      n.output(n.conv(n.silu(n.conv(n.silu(n.conv(n.input({1, 3, 6, 5}), 16)), 32, 3)), 16, 3));
    }
  });
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    graph.nodes[i].name = std::to_string(i);
  }
  graph = test::quantized(graph);
  const auto count_int8 = [&](const std::vector<ValueId>& kept) {
    const Plan plan = make_plan(graph, {.precision = Precision::kInt8, .kept_from_int8 = kept});
    return std::ranges::count(plan.steps, Precision::kInt8, &Step::precision);
  };
  const std::vector<Int8Run> runs = find_int8_runs(make_plan(graph, {Precision::kInt8}));
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(count_int8({}), 4);
  EXPECT_EQ(count_int8(runs[0].values), 2);
  EXPECT_EQ(count_int8(runs[1].values), 2);
}

void expect_near_reference(const Graph& graph, const CudaOptions& options, double tolerance) {
  const std::vector<Item> items = test::random_items(graph, 5);
  const std::vector<Item> results = make_cuda_backend(test::gpu(), graph, options)->run(items);
  for (std::size_t item = 0; item < items.size(); ++item) {
    EXPECT_LT(test::relative_error(results[item][0], reference::run(graph, items[item])[0]),
              tolerance);
  }
}

// The last batch has one item, so it runs the choices of end-to-end tuning.
TEST(GpuTunedEngine, MatchesTheReferenceWhateverItPairs) {
  REQUIRE_GPU();
  const Graph graph = test::make_graph(two_bottlenecks);
  expect_near_reference(graph, {Precision::kFp16, Tuning::kQuick, {1, 4}}, 3e-3);
  expect_near_reference(test::quantized(graph), {Precision::kInt8, Tuning::kQuick, {1, 4}}, 2e-2);
}

class GpuInt8Network : public testing::TestWithParam<test::GraphCase> {};
INSTANTIATE_TEST_SUITE_P(, GpuInt8Network, testing::ValuesIn(test::int8_cases()),
                         testing::PrintToStringParamName());

// One value that rounds differently changes many later ones, hence the wide tolerance.
TEST_P(GpuInt8Network, MatchesTheReference) {
  REQUIRE_GPU();
  expect_near_reference(test::quantized(test::make_graph(GetParam().build)),
                        {Precision::kInt8, Tuning::kOff, {4}, true}, 2e-2);
}

}  // namespace
}  // namespace framejet
