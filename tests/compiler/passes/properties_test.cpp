// Properties that must hold for every graph, checked on the listed cases and on random graphs.

#include <map>

#include "compiler/ir/reference.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/plan/plan.hpp"
#include "support/graphs/graph_cases.hpp"
#include "support/graphs/random_graph.hpp"
#include "support/graphs/run_in_arena.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

constexpr unsigned kRandomGraphs = 1500;

/// Returns the names of the passes that changed the graph.
std::vector<std::string_view> expect_same_after_each_pass(Graph graph, double tolerance) {
  const std::vector<Tensor> inputs = test::random_items(graph, 1)[0];
  const std::vector<Tensor> expected = reference::run(graph, inputs);
  remove_dead_nodes(graph);
  const auto results_of_nodes = [&] {
    std::vector<ValueId> values;
    for (const Node& node : graph.nodes) {
      values.push_back(node.outputs[0]);
    }
    return values;
  };
  std::vector<std::string_view> fired;
  for (const Pass& pass : all_passes()) {
    const std::vector<ValueId> before = results_of_nodes();
    pass.run(graph);
    if (results_of_nodes() != before) {
      fired.push_back(pass.name);
    }
    const std::vector<Tensor> outputs = reference::run(graph, inputs);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_THAT(outputs[i], test::is_close_to(expected[i], tolerance))
          << "output " << i << " after " << pass.name;
    }
  }
  return fired;
}

void expect_same_in_arena(const Graph& graph, const PlanOptions& options, double tolerance) {
  const auto items = test::random_items(graph, 2);
  const Plan plan = make_plan(graph, options);
  for (const test::StepOrder order : {test::StepOrder::kListed, test::StepOrder::kLatestFirst}) {
    const auto results = test::run_in_arena(plan, items, order);
    for (std::size_t item = 0; item < items.size(); ++item) {
      const std::vector<Tensor> expected = reference::run(graph, items[item]);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        ASSERT_THAT(results[item][i], test::is_close_to(expected[i], tolerance))
            << "output " << i << " of item " << item << " in " << to_string(options.precision);
      }
    }
  }
}

class EveryGraph : public testing::TestWithParam<test::GraphCase> {};
INSTANTIATE_TEST_SUITE_P(, EveryGraph, testing::ValuesIn(test::all_cases()),
                         testing::PrintToStringParamName());

TEST_P(EveryGraph, KeepsItsResultsAfterEachPass) {
  expect_same_after_each_pass(test::make_graph(GetParam().build), 1e-5);
}

TEST_P(EveryGraph, KeepsItsResultsInItsArenaInAnyOrder) {
  const Graph graph = test::make_graph(GetParam().build);
  for (const bool native_ports : {false, true}) {
    expect_same_in_arena(graph, {Precision::kFp32, native_ports}, 1e-5);
    expect_same_in_arena(graph, {Precision::kFp16, native_ports}, 5e-3);
  }
}

TEST(RandomGraphs, KeepTheirResultsAfterEachPass) {
  std::map<std::string_view, int> firings;
  for (unsigned seed = 0; seed < kRandomGraphs && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    for (const std::string_view name :
         expect_same_after_each_pass(test::random_graph(seed), 2e-4)) {
      ++firings[name];
    }
  }
  for (const Pass& pass : all_passes()) {
    if (pass.when != Pass::When::kInInt8) {
      EXPECT_GE(firings[pass.name], 10) << pass.name << " is hardly tested";
    }
  }
}

TEST(RandomGraphs, KeepTheirResultsInTheirArenas) {
  for (unsigned seed = 0; seed < kRandomGraphs && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = test::random_graph(seed);
    expect_same_in_arena(graph, {Precision::kFp32, seed % 2 == 0}, 2e-4);
    expect_same_in_arena(graph, {Precision::kFp16, seed % 2 == 1}, 5e-2);
  }
}

}  // namespace
}  // namespace framejet
