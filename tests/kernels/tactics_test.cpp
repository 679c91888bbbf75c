// The tuner may choose any tactic, so all of them must be right.

#include <algorithm>
#include <map>

#include "engine/cuda/layers.hpp"
#include "engine/cuda/linker.hpp"
#include "graph/reference.hpp"
#include "support/environment.hpp"
#include "support/graph_cases.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

constexpr int kItems = 3;
constexpr std::int64_t kGuardBytes = 4096;

/// An arena on the host, between guards. All that is not an input of the layer is NaN.
class ArenaImage {
 public:
  explicit ArenaImage(const Plan& plan)
      : plan_(plan), bytes_(plan.arena_bytes * kItems + 2 * kGuardBytes, std::byte{0xff}) {}

  Tensor read(const LayerTensor& tensor, int item) {
    return gather(tensor.layout, address(tensor, item));
  }
  void write(const LayerTensor& tensor, int item, const Tensor& values) {
    scatter(values, tensor.layout, address(tensor, item));
  }
  std::vector<std::byte>& bytes() { return bytes_; }

 private:
  std::byte* address(const LayerTensor& tensor, int item) {
    return bytes_.data() + kGuardBytes + plan_.offset_bytes(tensor.value, kItems) +
           item * tensor.layout.item_stride * size_bytes(tensor.layout.element);
  }

  const Plan& plan_;
  std::vector<std::byte> bytes_;
};

/// Writes random inputs, and returns each item's outputs by the reference.
std::vector<std::vector<Tensor>> pose_problem(const Plan& plan, const Layer& layer,
                                              ArenaImage& arena) {
  std::vector<std::vector<Tensor>> expected;
  unsigned seed = 1;
  for (int item = 0; item < kItems; ++item) {
    for (const LayerTensor& input : layer.inputs) {
      if (!input.constant) {
        arena.write(input, item, test::random_value(plan.graph.type(input.value), seed++));
      }
    }
    std::vector<Tensor> inputs;  // Read back, because views may overlap.
    for (const LayerTensor& input : layer.inputs) {
      const DataType type = plan.graph.type(input.value).element;
      inputs.push_back(input.constant ? *input.constant : arena.read(input, item).cast(type));
    }
    expected.push_back(reference::evaluate(layer.op, inputs));
  }
  return expected;
}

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

      ArenaImage allowed = before;
      for (std::size_t i = 0; i < kItems * layer.outputs.size(); ++i) {
        const int item = static_cast<int>(i % kItems);
        const LayerTensor& output = layer.outputs[i / kItems];
        const Tensor found = after.read(output, item);
        EXPECT_THAT(found, test::is_close_to(expected[item][i / kItems],
                                             precision == Precision::kFp32 ? 2e-5 : 3e-3));
        allowed.write(output, item, found);
      }
      EXPECT_TRUE(after.bytes() == allowed.bytes()) << "it wrote outside its outputs";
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
