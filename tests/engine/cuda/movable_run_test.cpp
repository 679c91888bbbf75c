#include "engine/cuda/movable_run.hpp"

#include "engine/cuda/cuda_backend.hpp"
#include "engine/stacking.hpp"
#include "support/environment.hpp"
#include "support/graphs/graph_cases.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

using testing::ElementsAre;
using enum RunPhase;

std::vector<Step> chain_of(int count) {
  std::vector<Step> steps(count);
  for (int step = 1; step < count; ++step) {
    steps[step].after = {step - 1};
  }
  return steps;
}

TEST(SplitRun, TakesTheUsersOfPortsOutOfTheGraph) {
  // Step 2 writes an early output, which step 3 reads; step 4 is a branch beside them.
  const Step steps[] = {{0, {}}, {1, {0}}, {2, {1}}, {3, {2}}, {4, {1}}, {5, {4, 3}}};
  const PortUses uses[] = {{true, {0}}, {}, {true, {1}}, {}, {}, {true, {0, 2}}};
  const RunSplit split = split_run(steps, uses, 3);
  EXPECT_THAT(split.is_movable, testing::Each(true));
  EXPECT_THAT(split.phases, ElementsAre(kBefore, kCaptured, kAfter, kAfter, kCaptured, kAfter));
}

TEST(SplitRun, APairMayComeFirst) {
  const PortUses uses[] = {{false}, {true, {0}}, {}};
  EXPECT_THAT(split_run(chain_of(3), uses, 1).phases, ElementsAre(kBefore, kBefore, kCaptured));
}

TEST(SplitRun, LeavesAPortThatALibraryHasTakenIn) {
  const PortUses uses[] = {{true, {}, {0}}, {true, {0}}, {true, {1}}};
  const RunSplit split = split_run(chain_of(3), uses, 2);
  EXPECT_THAT(split.is_movable, ElementsAre(false, true));
  EXPECT_THAT(split.phases, ElementsAre(kCaptured, kCaptured, kAfter));
}

TEST(SplitRun, LeavesAPortThatIsUsedInMidNetwork) {
  std::vector<PortUses> uses(kMaxEagerLaunches + 3);
  uses.front().ports = {0};
  uses[2].ports = {1};
  uses.back().ports = {2};
  const RunSplit split = split_run(chain_of(kMaxEagerLaunches + 3), uses, 3);
  EXPECT_THAT(split.is_movable, ElementsAre(true, false, true));
  EXPECT_EQ(std::ranges::count(split.phases, kCaptured), kMaxEagerLaunches + 1);
}

/// Each tensor has an allocation of its exact size, so that a sanitizer sees any stray access.
void expect_the_same_in_place(const Graph& graph, const CudaOptions& options, int batch) {
  const std::shared_ptr<cuda::Gpu> gpu = test::gpu();
  CudaBackend backend(gpu, graph, options);
  cuda::Stream stream(gpu);
  const cuda::Event event(gpu);
  const std::vector<Item> all_items = test::random_items(graph, 2 * batch);

  std::vector<cuda::DeviceBuffer> buffers;  // Kept, so the second run has new addresses.
  for (const std::span<const Item> items :
       {std::span(all_items).first(batch), std::span(all_items).last(batch)}) {
    GpuWork work{batch, {}, {}, &event};
    for (const Tensor& stack : stack_items(declared_ports(graph, graph.inputs), items)) {
      std::byte* data = buffers.emplace_back(gpu, stack.bytes().size()).data();
      stream.copy(data, stack.bytes().data(), stack.bytes().size());
      stream.synchronize();
      work.inputs.push_back({stack.type(), data});
    }
    const std::vector<TensorInfo> ports = declared_ports(graph, graph.outputs);
    for (const TensorInfo& port : ports) {
      work.outputs.push_back(
          buffers.emplace_back(gpu, batch * Tensor(port.type).bytes().size()).data());
    }
    stream.record(event);
    backend.enqueue(std::array{&work});
    stream.wait(event);

    const std::vector<Tensor> expected = stack_items(ports, backend.run(items));
    for (std::size_t i = 0; i < expected.size(); ++i) {
      Tensor actual(expected[i].type());
      stream.copy(actual.bytes().data(), work.outputs[i], actual.bytes().size());
      stream.synchronize();
      EXPECT_THAT(actual, test::is_close_to(expected[i], 0)) << "output " << i;
    }
  }
}

class GpuInPlace : public testing::TestWithParam<test::GraphCase> {};
INSTANTIATE_TEST_SUITE_P(, GpuInPlace, testing::ValuesIn(test::all_cases()),
                         testing::PrintToStringParamName());

TEST_P(GpuInPlace, GivesExactlyWhatTheArenaGives) {
  REQUIRE_GPU();
  const Graph graph = test::make_graph(GetParam().build);
  expect_the_same_in_place(graph, {Precision::kFp16, Tuning::kOff, {4}}, 3);
  expect_the_same_in_place(graph, {Precision::kTf32, Tuning::kOff, {1}}, 1);
}

}  // namespace
}  // namespace framejet
