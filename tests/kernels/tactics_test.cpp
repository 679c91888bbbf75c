// The tuner may choose any tactic, so all of them must be right.

#include <algorithm>
#include <map>

#include "engine/cuda/layers.hpp"
#include "engine/cuda/linker.hpp"
#include "layer_trial.hpp"
#include "support/environment.hpp"
#include "support/graph_cases.hpp"

namespace framejet {
namespace {

using test::ArenaImage;
using test::kGuardBytes;
using test::kItems;

/// Of each kernel, the likeliest tactic and others from all over the list.
std::vector<Tactic> sample_tactics(const Layer& layer, std::size_t count) {
  cuda::GpuInfo gpu = test::gpu()->info();
  if (std::holds_alternative<op::Conv>(layer.op)) {
    gpu.multiprocessors = 1;  // Blocks that stay then take many tiles, even of a small layer.
  }
  std::map<std::string, std::vector<Tactic>> by_kernel;
  for (Tactic& tactic : find_tactics(layer, {gpu, kItems, 10000})) {
    by_kernel[tactic.kernel].push_back(std::move(tactic));
  }
  std::vector<Tactic> sample;
  for (const auto& [kernel, all] : by_kernel) {
    const std::size_t taken = std::min(count, all.size());
    for (std::size_t i = 0; i < taken; ++i) {
      sample.push_back(all[i * all.size() / taken]);
    }
  }
  return sample;
}

void check_tactics(const Graph& graph, Precision precision, std::size_t conv_tactics) {
  const Plan plan = make_plan(graph, {precision});
  const std::vector<Layer> layers = layers_of(plan);
  std::vector<std::vector<Tactic>> tactics;
  std::vector<const Tactic*> all;
  for (const Layer& layer : layers) {
    const bool is_conv = std::holds_alternative<op::Conv>(layer.op);
    for (const Tactic& tactic :
         tactics.emplace_back(sample_tactics(layer, is_conv ? conv_tactics : 8))) {
      all.push_back(&tactic);
    }
  }
  cuda::Stream stream(test::gpu());
  const cuda::DeviceBuffer memory(test::gpu(), ArenaImage(plan).bytes().size());
  Linker linker(stream, plan, memory.data() + kGuardBytes, kItems, INT64_MAX);
  linker.compile(all);

  for (int step = 0; step < std::ssize(layers); ++step) {
    const Layer& layer = layers[step];
    ArenaImage before(plan);
    const auto expected = pose_problem(plan, layer, before);
    for (const Tactic& tactic : tactics[step]) {
      SCOPED_TRACE(fmt::format("step {}, {}, {}", step, to_string(precision), tactic.name()));
      Launch launch = linker.link(std::array{&tactic})[0];
      launch.arguments.runs_backwards = (&tactic - tactics[step].data()) % 2 == 1;
      ArenaImage after(plan);
      stream.copy(memory.data(), before.bytes().data(), memory.size());
      launch.enqueue(stream, kItems, false);
      stream.copy(after.bytes().data(), memory.data(), memory.size());
      stream.synchronize();

      expect_outputs(layer, before, after, expected, precision == Precision::kFp32 ? 2e-5 : 3e-3);
    }
  }
}

class GpuConv : public testing::TestWithParam<test::GraphCase> {};
INSTANTIATE_TEST_SUITE_P(, GpuConv, testing::ValuesIn(test::conv_cases()),
                         testing::PrintToStringParamName());

TEST_P(GpuConv, EveryTacticMatchesTheReference) {
  REQUIRE_GPU();
  const Graph graph = test::make_graph(GetParam().build);
  check_tactics(graph, Precision::kFp16, 6);
  check_tactics(graph, Precision::kTf32, 2);
  check_tactics(graph, Precision::kFp32, 1);
}

class GpuOperator : public testing::TestWithParam<test::GraphCase> {};
INSTANTIATE_TEST_SUITE_P(Alone, GpuOperator, testing::ValuesIn(test::operator_cases()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(InNetworks, GpuOperator, testing::ValuesIn(test::network_cases()),
                         testing::PrintToStringParamName());

TEST_P(GpuOperator, EveryTacticMatchesTheReference) {
  REQUIRE_GPU();
  const Graph graph = test::make_graph(GetParam().build);
  check_tactics(graph, Precision::kFp16, 1);
  check_tactics(graph, Precision::kTf32, 1);
  check_tactics(graph, Precision::kFp32, 1);
}

}  // namespace
}  // namespace framejet
