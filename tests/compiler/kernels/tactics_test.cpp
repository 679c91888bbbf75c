// The tuner may choose any tactic, so all of them must be right.

#include <algorithm>

#include "compiler/kernels/families.hpp"
#include "conv_coverage.hpp"
#include "engine/autotune/candidates.hpp"
#include "engine/cuda/layers.hpp"
#include "engine/cuda/linker.hpp"
#include "layer_trial.hpp"
#include "support/environment.hpp"
#include "support/graphs/graph_cases.hpp"
#include "support/graphs/quantized_graphs.hpp"

namespace framejet {
namespace {

using test::kItems;

/// The tactics for one layer, or for a pair.
struct Entry {
  std::vector<Layer> layers;
  bool has_other_readers;
  std::vector<Tactic> tactics;
};

double tolerance_for(const Entry& entry) {
  const Layer& last = entry.layers.back();
  if (entry.layers.size() > 1) {
    // The intermediate tensor may round differently from the reference.
    return last.precision == Precision::kInt8 ? 2e-2 : 5e-3;
  }
  const bool is_exact =
      (last.precision == Precision::kFp32 || last.precision == Precision::kInt8) &&
      last.outputs[0].layout.element != DataType::kFloat16;
  return is_exact ? 2e-5 : 3e-3;
}

/// Each tactic runs as the tuner would launch it, and an item's place in the batch must not matter.
/// It then runs backwards, with so few blocks that each persistent block takes many tiles.
void check_entries(const Plan& plan, std::span<const Entry> entries) {
  cuda::Stream stream(test::gpu());
  const cuda::DeviceBuffer memory(test::gpu(), plan.arena_bytes * kItems + 2 * test::kGuardBytes);
  Linker linker(stream, plan, memory.data() + test::kGuardBytes, kItems, INT64_MAX);
  std::vector<const Tactic*> all;
  for (const Entry& entry : entries) {
    for (const Tactic& tactic : entry.tactics) {
      all.push_back(&tactic);
    }
  }
  linker.compile(all);
  std::vector<Launch> launches = linker.link(all);

  auto launch = launches.begin();
  test::LayerTrial::Bytes after(memory.size());
  const auto run = [&](const test::LayerTrial::Bytes& before, bool is_backwards) -> const auto& {
    stream.copy(memory.data(), before.data(), memory.size());
    launch->enqueue(stream, kItems, false, is_backwards);
    stream.copy(after.data(), memory.data(), memory.size());
    stream.synchronize();
    return after;
  };
  for (const Entry& entry : entries) {
    const test::LayerTrial trial(plan, entry.layers, entry.has_other_readers);
    for (const Tactic& tactic : entry.tactics) {
      SCOPED_TRACE(fmt::format("{}, {}", to_string(entry.layers[0].precision), tactic.name()));
      trial.expect_outputs(run(trial.before(), false), tolerance_for(entry));
      trial.expect_equal_items(run(trial.equal_items(), false));
      if (tactic.can_run_backwards) {
        SCOPED_TRACE("backwards");
        if (tactic.max_blocks < INT32_MAX) {
          launch->tactic.max_blocks = 1;
        } else if (tactic.max_grid < INT32_MAX) {
          launch->tactic.max_grid = std::int64_t{2} * tactic.cluster_blocks;
        }
        trial.expect_outputs(run(trial.before(), true), tolerance_for(entry));
      }
      ++launch;
    }
  }
}

class GpuCandidates : public testing::TestWithParam<test::ChainSpec> {};
INSTANTIATE_TEST_SUITE_P(, GpuCandidates, testing::ValuesIn(test::ragged_specs()),
                         testing::PrintToStringParamName());

TEST_P(GpuCandidates, EveryCandidateOfFullTuningMatchesTheReference) {
  REQUIRE_GPU();
  test::Chain chain(GetParam());
  chain.make_up_weights();
  const Entry entry{chain.layers, chain.has_other_readers,
                    test::full_candidates(chain, test::gpu()->info())};
  FRAMEJET_SKIP_UNLESS(!entry.tactics.empty(), "this GPU runs no pairs");
  check_entries(chain.plan, {&entry, 1});
}

TEST_P(GpuCandidates, TheTacticOfShortJobsMatchesTheReference) {
  REQUIRE_GPU();
  test::Chain chain(GetParam());
  chain.make_up_weights();
  const Layer& layer = chain.layers.front();
  const Entry entry{
      {layer}, false, find_tactics(layer, {.gpu = test::gpu()->info(), .job_items = 1})};
  check_entries(chain.plan, {&entry, 1});
}

constexpr int kCoverageParts = 32;

class GpuCoverage : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(, GpuCoverage, testing::Range(0, kCoverageParts));

TEST_P(GpuCoverage, EveryOtherShapeAndModeMatchesTheReference) {
  REQUIRE_GPU();
  const cuda::GpuInfo& gpu = test::gpu()->info();
  static const std::vector<test::Trial> kTrials = test::plan_coverage(gpu).trials;
  for (std::size_t i = GetParam(); i < kTrials.size(); i += kCoverageParts) {
    SCOPED_TRACE(kTrials[i].spec.name);
    test::Chain chain(kTrials[i].spec);
    chain.make_up_weights();
    const ConvChoices choices = chain.choices(gpu);
    Entry entry{chain.layers, chain.has_other_readers};
    for (const AnyTiling& tiling : kTrials[i].tilings) {
      entry.tactics.push_back(choices.tactic(tiling));
    }
    check_entries(chain.plan, {&entry, 1});
  }
}

class Coverage : public testing::TestWithParam<cuda::GpuInfo> {};
INSTANTIATE_TEST_SUITE_P(, Coverage,
                         testing::Values(cuda::GpuInfo{"T4", 75, 40, 64 << 10},
                                         cuda::GpuInfo{"H100", 90, 132, 227 << 10}),
                         [](const auto& gpu) { return gpu.param.name; });

TEST_P(Coverage, EveryShapeAndModeThatIsOfferedIsRun) {
  const test::Traits offered = test::offered_traits(test::network_sized_specs(), GetParam());
  std::vector<std::string> never_run;
  std::ranges::set_difference(offered, test::plan_coverage(GetParam()).traits,
                              std::back_inserter(never_run));
  EXPECT_GT(offered.size(), 500);
  EXPECT_THAT(never_run, testing::IsEmpty());
}

/// Checks each layer in the planner's layout. The tests above cover the convolutions' tilings, so a
/// convolution or a pair of them runs only its best tactic here. All else runs all its candidates.
void check_graph(const Graph& graph, Precision precision) {
  const Plan plan = make_plan(graph, {precision});
  const std::vector<Layer> layers = layers_of(plan);
  const cuda::GpuInfo& gpu = test::gpu()->info();
  const CudaOptions all{.tuning = Tuning::kFull, .batches = {kItems, 1 << 14}};
  const auto is_covered = [](const Layer& layer) {
    return holds_any<op::Conv>(layer.op) && !is_depthwise(layer);
  };
  std::vector<Entry> entries;
  for (const Layer& layer : layers) {
    std::vector<Tactic> tactics = list_candidates(layer, all, gpu);
    if (is_covered(layer)) {
      tactics.resize(1);
    }
    if (Tactic generic = find_tactics(layer, {.gpu = gpu, .job_items = 1}).front();
        generic.kernel == "conv_generic") {
      tactics.push_back(std::move(generic));
    }
    entries.push_back({{layer}, false, tactics});
  }
  for (const StepPair& pair : plan.pairs) {
    const LayerPair both = layers_of(pair, layers);
    // Other precisions have the same fused code, and take long to compile.
    const bool tries_all =
        precision == Precision::kFp16 && !(is_covered(both.first) && is_covered(both.second));
    entries.push_back(
        {{both.first, both.second},
         pair.has_other_readers,
         tries_all ? list_candidates(both, all, gpu) : find_tactics(both, {gpu, kItems, 1})});
  }
  check_entries(plan, entries);
}

class GpuOperator : public testing::TestWithParam<test::GraphCase> {};
INSTANTIATE_TEST_SUITE_P(Convolutions, GpuOperator, testing::ValuesIn(test::conv_cases()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Alone, GpuOperator, testing::ValuesIn(test::operator_cases()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(InNetworks, GpuOperator, testing::ValuesIn(test::network_cases()),
                         testing::PrintToStringParamName());

TEST_P(GpuOperator, EveryTacticMatchesTheReference) {
  REQUIRE_GPU();
  const Graph graph = test::make_graph(GetParam().build);
  for (const Precision precision : {Precision::kFp16, Precision::kTf32, Precision::kFp32}) {
    check_graph(graph, precision);
  }
}

class GpuInt8Operator : public testing::TestWithParam<test::GraphCase> {};
INSTANTIATE_TEST_SUITE_P(Alone, GpuInt8Operator, testing::ValuesIn(test::int8_storage_cases()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(InNetworks, GpuInt8Operator, testing::ValuesIn(test::int8_cases()),
                         testing::PrintToStringParamName());

TEST_P(GpuInt8Operator, EveryTacticMatchesTheReference) {
  REQUIRE_GPU();
  check_graph(test::quantized(test::make_graph(GetParam().build)), Precision::kInt8);
}

}  // namespace
}  // namespace framejet
