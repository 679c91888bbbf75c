#include "compiler/plan/overflow.hpp"

#include <cmath>

#include "compiler/ir/live_tensors.hpp"
#include "compiler/ir/reference.hpp"
#include "support/graphs/graph_cases.hpp"
#include "support/graphs/run_in_arena.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

/// Whether a kernel would report an overflow, with every tensor rounded as the plan stores it.
bool reports_overflow(const Plan& plan, std::span<const Tensor> inputs) {
  LiveTensors tensors(plan.graph, inputs);
  bool reports = false;
  for (int index = 0; index < std::ssize(plan.graph.nodes); ++index) {
    const Node& node = plan.graph.nodes[index];
    Tensor result = reference::evaluate(node.op, tensors.take_operands(node))[0];
    result = result.cast(plan.placements[node.outputs[0]].layout.element).cast(DataType::kFloat32);
    const auto step = std::ranges::find(plan.steps, index, &Step::node);
    reports |=
        step != plan.steps.end() && step->checks_overflow &&
        !std::ranges::all_of(result.values<float>(), [](float x) { return std::isfinite(x); });
    tensors.keep_results(node, {&result, 1});
  }
  return reports;
}

class OverflowCase : public testing::TestWithParam<test::GraphCase> {};
INSTANTIATE_TEST_SUITE_P(, OverflowCase, testing::ValuesIn(test::overflow_cases()),
                         testing::PrintToStringParamName());

TEST_P(OverflowCase, IsReportedAndGoneAfterOneWidening) {
  const Graph graph = test::make_graph(GetParam().build);
  const auto items = test::random_items(graph, 1);
  PlanOptions options;
  const Plan narrow = make_plan(graph, options);
  EXPECT_TRUE(reports_overflow(narrow, items[0]));

  for (const LargeTensor& tensor : find_large_tensors(narrow, items[0])) {
    options.widening.values.insert(tensor.value);
  }
  const Plan widened = make_plan(graph, options);
  EXPECT_FALSE(reports_overflow(widened, items[0]));
  EXPECT_LT(test::relative_error(test::run_in_arena(widened, items)[0][0],
                                 reference::run(graph, items[0])[0]),
            5e-3);
  EXPECT_THAT(widened.steps, testing::Contains(testing::Field(&Step::precision, Precision::kFp16)));
}

TEST_P(OverflowCase, ATotalWideningLeavesNothingToCheckWhateverThePins) {
  const Plan plan =
      make_plan(test::make_graph(GetParam().build),
                {.layer_precisions = {{"*", Precision::kFp16}}, .widening = {.is_total = true}});
  EXPECT_THAT(plan.steps, testing::Each(testing::Field(&Step::checks_overflow, false)));
}

TEST(OverflowChecks, AChainOfSilusHasOneAtItsEnd) {
  const Plan plan = make_plan(test::make_graph([](test::Net& n) {
                                ValueId x = n.input({1, 16, 4, 4});
                                for (int layer = 0; layer < 5; ++layer) {
                                  x = n.silu(n.conv(x, 16, 3));
                                }
                                n.output(n.conv(x, 16));
                              }),
                              {.native_ports = true});
  ASSERT_EQ(std::ranges::count(plan.steps, true, &Step::checks_overflow), 1);
  EXPECT_TRUE(plan.steps[5].checks_overflow);
}

TEST(OverflowChecks, OfAnInvertedResidualOnlyTheUnclippedLayersHaveOne) {
  const Plan plan = make_plan(test::make_graph([](test::Net& n) {
                                const auto relu6 = [&](ValueId x) { return n.clip(x, 0.0, 6.0); };
                                ValueId x = n.conv(n.input({1, 16, 4, 4}), 16, 3);
                                x = relu6(n.conv(relu6(n.conv(x, 64)), 64, 3, 1, 64));
                                n.output(n.conv(x, 16));
                              }),
                              {.native_ports = true});
  std::string checks;
  for (const Step& step : plan.steps) {
    checks += step.checks_overflow ? 'x' : '-';
  }
  EXPECT_EQ(checks, "x--x-");
}

}  // namespace
}  // namespace framejet
