#include "engine/cuda/cuda_engine.hpp"

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/io/disk_cache.hpp"
#include "base/parallel.hpp"
#include "compiler/ir/reference.hpp"
#include "engine/cuda/schedule.hpp"
#include "framejet/error.hpp"
#include "model/model.hpp"
#include "support/environment.hpp"
#include "support/graphs/graph_cases.hpp"
#include "support/graphs/random_graph.hpp"
#include "support/onnx_cases.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

using testing::ElementsAre;
using testing::Field;

TEST(StreamAssignment, BranchesPartAndJoin) {
  const Step diamond[] = {{0, {}}, {1, {0}}, {2, {0}}, {3, {2, 1}}, {4, {3}}, {5, {3}}};
  const StreamAssignment assignment = assign_streams(diamond, 8);
  const auto on_stream = [](int stream) { return Field(&StepStream::stream, stream); };
  EXPECT_THAT(assignment.steps, ElementsAre(on_stream(0), on_stream(0), on_stream(1), on_stream(1),
                                            on_stream(1), on_stream(0)));
  EXPECT_THAT(assignment.steps[3].waits_for, ElementsAre(1));
  EXPECT_TRUE(assignment.steps[4].is_waited_for);
  EXPECT_THAT(assign_streams(diamond, 1).steps, testing::Each(on_stream(0)));
}

void expect_reference_results(const Graph& graph, const CudaOptions& options,
                              const std::vector<Item>& items, double tolerance) {
  SCOPED_TRACE(to_string(options.precision));
  const std::vector<Item> results =
      make_cuda_backend(cuda::Gpu::open(0), graph, options)->run(items);
  for (std::size_t item = 0; item < items.size(); ++item) {
    const Item expected = reference::run(graph, items[item]);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      // A float16 port rounds what it returns.
      const bool is_rounded = results[item][i].element() == DataType::kFloat16;
      EXPECT_LT(test::relative_error(results[item][i], expected[i]),
                std::max(tolerance, is_rounded ? 1e-3 : 0))
          << "output " << i << " of item " << item;
    }
  }
}

class GpuNetwork : public testing::TestWithParam<test::GraphCase> {};
INSTANTIATE_TEST_SUITE_P(, GpuNetwork, testing::ValuesIn(test::network_cases()),
                         testing::PrintToStringParamName());

TEST_P(GpuNetwork, FullAndPartialBatchesMatchTheReference) {
  REQUIRE_GPU();
  const Graph graph = test::make_graph(GetParam().build);
  expect_reference_results(graph, {Precision::kFp16, Tuning::kOff, {1, 4}, true},
                           test::random_items(graph, 7), 3e-3);
  expect_reference_results(graph, {Precision::kFp32, Tuning::kOff, {1, 4}, false},
                           test::random_items(graph, 5), 1e-5);
}

class GpuRange : public testing::TestWithParam<test::GraphCase> {};
INSTANTIATE_TEST_SUITE_P(, GpuRange, testing::ValuesIn(test::range_cases()),
                         testing::PrintToStringParamName());

TEST_P(GpuRange, SurvivesFloat16) {
  REQUIRE_GPU();
  const Graph graph = test::make_graph(GetParam().build);
  expect_reference_results(graph, {Precision::kFp16, Tuning::kOff}, test::random_items(graph, 2),
                           1e-2);
}

TEST(GpuEngine, RandomGraphsMatchTheReference) {
  REQUIRE_GPU();
  parallel_for(90, [](std::int64_t seed) {
    SCOPED_TRACE(seed);
    const Graph graph = test::random_graph(seed);
    const auto precision = static_cast<Precision>(seed % 3);
    expect_reference_results(graph, {precision, Tuning::kOff, {3}, seed % 2 == 0},
                             test::random_items(graph, 3),
                             precision == Precision::kFp32 ? 1e-4 : 2e-2);
  });
}

struct RealModel {
  const char* name;
  float white;  ///< The input value of a white pixel.
};

class GpuRealModel : public testing::TestWithParam<RealModel> {};
INSTANTIATE_TEST_SUITE_P(, GpuRealModel,
                         testing::Values(RealModel{"yolov8n", 1}, RealModel{"yolov5n_fp16", 1},
                                         RealModel{"yolox_nano", 255}),
                         [](const auto& model) { return model.param.name; });

TEST_P(GpuRealModel, MatchesTheReferenceInEveryPrecision) {
  const std::string name = fmt::format("models/{}.onnx", GetParam().name);
  REQUIRE_GPU();
  REQUIRE_ASSET(name);
  const Graph graph = load_model(test::asset(name)).graph;
  const Tensor noise =
      test::random_tensor(graph.shape(graph.inputs[0].value), 1, 0, GetParam().white);
  const std::vector<Item> items{{noise.cast(DataType::kFloat16)}};
  expect_reference_results(graph, {Precision::kFp16, Tuning::kOff, {2}, true}, items, 2e-2);
  expect_reference_results(graph, {Precision::kTf32, Tuning::kOff, {1}}, items, 2e-2);
  expect_reference_results(graph, {Precision::kFp32, Tuning::kOff, {1}}, items, 1e-4);
}

TEST(GpuEngine, PassesTheOperatorTestsOfOnnx) {
  REQUIRE_GPU();
  const std::vector<std::string> folders = test::onnx_case_folders(/*with_expanded=*/false);
  FRAMEJET_REQUIRE(!folders.empty(), "libonnx-testdata is not installed");
  // Compiling takes nearly all the time, so a parallel first pass fills the cache.
  const auto run = [](const test::OnnxCase& one) {
    return make_cuda_backend(test::gpu(), one.graph, {Precision::kFp32, Tuning::kOff})
        ->run({&one.inputs, 1})[0];
  };
  parallel_for(std::ssize(folders), [&](std::int64_t i) {
    try {
      const test::OnnxCase fed = test::load_onnx_case(folders[i]);
      run(fed);
      if (fed.lowers_constants_differently) {
        run(test::load_onnx_case(folders[i], test::FedInputs::kFirst));
      }
    } catch (const Error&) {
      return;
    }
  });
  EXPECT_GT(test::run_onnx_cases(folders, run).passed, 0);
}

// The sanitizers cannot see a race between kernels that overlap, so this looks for one.
TEST(GpuEngine, OverlapNeverChangesAResult) {
  REQUIRE_GPU();
  REQUIRE_ASSET("models/yolov8n.onnx");
  const Graph graph = load_model(test::asset("models/yolov8n.onnx")).graph;
  CudaOptions options{Precision::kFp16, Tuning::kOff, {2}, true};
  const auto overlapping = make_cuda_backend(test::gpu(), graph, options);
  options.overlap = false;
  const std::vector<Item> items = test::random_items(graph, 3);
  const std::vector<Item> expected = make_cuda_backend(test::gpu(), graph, options)->run(items);
  for (int round = 0; round < 100; ++round) {
    const std::vector<Item> results = overlapping->run(items);
    for (std::size_t item = 0; item < items.size(); ++item) {
      const std::span<const std::byte> bytes = results[item][0].bytes();
      ASSERT_EQ(std::memcmp(bytes.data(), expected[item][0].bytes().data(), bytes.size()), 0);
    }
  }
}

/// Points the disk cache at a new folder. A Gpu remembers its kernels, so each engine gets its own.
class GpuTuning : public testing::Test {
 protected:
  void SetUp() override { setenv("FRAMEJET_CACHE", folder.path().c_str(), 1); }
  void TearDown() override { setenv("FRAMEJET_CACHE", usual_folder.c_str(), 1); }

  std::vector<std::string> tuned_tactics() const {
    std::vector<std::string> names;
    for (const LayerTime& layer : CudaEngine(cuda::Gpu::open(0), graph, options).profile(2)) {
      names.push_back(layer.tactic);
    }
    return names;
  }

  const std::string usual_folder = default_cache_folder();
  const test::ScratchFolder folder;
  const Graph graph = test::make_graph(test::conv_cases()[0].build);
  const CudaOptions options{Precision::kFp16, Tuning::kQuick, {1, 2}};
};

TEST_F(GpuTuning, ChoicesComeBackFromTheCache) {
  REQUIRE_GPU();
  const std::vector<std::string> first = tuned_tactics();
  const auto written_at = std::filesystem::last_write_time(folder.path());
  EXPECT_EQ(tuned_tactics(), first);
  EXPECT_TRUE(std::filesystem::last_write_time(folder.path()) == written_at);
}

TEST_F(GpuTuning, ACacheThatWasCutShortIsMadeAgain) {
  REQUIRE_GPU();
  tuned_tactics();
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    std::filesystem::resize_file(entry, entry.file_size() - 1);
  }
  expect_reference_results(graph, options, test::random_items(graph, 3), 3e-3);
}

TEST(GpuEngine, ABatchPastItsLargestIsRefused) {
  REQUIRE_GPU();
  CudaEngine engine(test::gpu(), test::make_graph(test::conv_cases()[0].build),
                    {Precision::kFp16, Tuning::kOff, {2}});
  cuda::Stream stream(test::gpu());
  EXPECT_THAT([&] { engine.enqueue(stream, 3); }, test::fails_with<ModelError>("1 to 2, not 3"));
}

}  // namespace
}  // namespace framejet
