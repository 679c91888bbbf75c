#include <algorithm>
#include <cmath>

#include "compiler/ir/reference.hpp"
#include "compiler/plan/plan.hpp"
#include "engine/cuda/cuda_engine.hpp"
#include "engine/cuda/overflow_guard.hpp"
#include "support/environment.hpp"
#include "support/graphs/graph_cases.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

TEST(OverflowGuard, IsNeededOnlyWhereAPlanCanCheckForOverflow) {
  std::vector<test::GraphCase> cases = test::all_cases();
  std::ranges::copy(test::overflow_cases(), std::back_inserter(cases));
  for (const test::GraphCase& one : cases) {
    const Graph graph = test::make_graph(one.build);
    EXPECT_TRUE(may_use_fp16(graph, {Precision::kFp16}));
    EXPECT_TRUE(may_use_fp16(graph, {Precision::kInt8}));
    EXPECT_TRUE(may_use_fp16(
        graph, {.precision = Precision::kFp32, .layer_precisions = {{"*", Precision::kFp16}}}));
    for (const Precision precision : {Precision::kFp32, Precision::kTf32}) {
      EXPECT_EQ(may_use_fp16(graph, {precision}), std::string_view(one.name) == "plugin")
          << one.name;
      const Plan plan = make_plan(graph, {precision});
      EXPECT_TRUE(std::ranges::none_of(plan.steps, &Step::checks_overflow)) << one.name;
    }
  }
}

TEST(OverflowGuardGpu, KeepsTheGraphOnlyIfItMayRebuild) {
  REQUIRE_GPU();
  for (const Precision precision : {Precision::kFp16, Precision::kFp32}) {
    OverflowGuard guard(test::gpu(), test::make_graph(test::conv_cases()[0].build), {precision});
    EXPECT_FALSE(guard.take_graph().nodes.empty());
    EXPECT_EQ(guard.take_graph().nodes.empty(), precision == Precision::kFp32);
  }
}

class GpuOverflow : public testing::TestWithParam<test::GraphCase> {
 protected:
  void SetUp() override { REQUIRE_GPU(); }

  /// The overflowing item comes after a clean batch, and shares its batch with a clean item.
  static void expect_fp32_results(const CudaOptions& options) {
    const Graph graph = test::make_graph(GetParam().build);
    const Item large = test::random_items(graph, 1)[0];
    const Item zeros{Tensor(large[0].type())};
    const std::vector items{zeros, zeros, zeros, large, large};
    const std::vector<Item> results = make_cuda_backend(test::gpu(), graph, options)->run(items);
    for (const int item : {2, 3, 4}) {
      EXPECT_LT(test::relative_error(results[item][0], reference::run(graph, items[item])[0]),
                5e-3);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, GpuOverflow, testing::ValuesIn(test::overflow_cases()),
                         testing::PrintToStringParamName());

TEST_P(GpuOverflow, GivesTheResultsOfFp32) {
  expect_fp32_results({.tuning = Tuning::kOff, .batches = {1, 2}});
}

TEST_P(GpuOverflow, GivesThemOnTunedAndFusedKernels) {
  expect_fp32_results({.batches = {2}, .native_ports = true});
}

TEST_P(GpuOverflow, GivesThemWithLibraries) {
  expect_fp32_results({.tuning = Tuning::kOff,
                       .batches = {2},
                       .libraries = {KernelLibrary::kCublasLt, KernelLibrary::kCudnn},
                       .library_percent = 100'000});
}

TEST(GpuNanInput, StaysInItsItemAndChangesNoOther) {
  REQUIRE_GPU();
  const Graph graph = test::make_graph([](test::Net& n) {
    n.output(n.conv(n.silu(n.conv(n.input({1, 16, 3, 3}), 16)), 16));
  });
  const auto backend =
      make_cuda_backend(test::gpu(), graph, {.tuning = Tuning::kOff, .batches = {2}});
  std::vector<Item> items = test::random_items(graph, 2);
  const Tensor before = backend->run(items)[1][0];
  items[0][0].values<float>()[0] = NAN;
  const std::vector<Item> after = backend->run(items);
  EXPECT_TRUE(std::isnan(after[0][0].values<float>()[0]));
  EXPECT_THAT(after[1][0], test::is_close_to(before, 0));
}

}  // namespace
}  // namespace framejet
