#include <algorithm>
#include <cmath>
#include <thread>

#include "compiler/ir/builder.hpp"
#include "compiler/ir/reference.hpp"
#include "engine/backend.hpp"
#include "engine/cpu/openvino.hpp"
#include "framejet/error.hpp"
#include "model/hub/hub.hpp"
#include "model/model.hpp"
#include "support/clips.hpp"
#include "support/environment.hpp"
#include "support/onnx_cases.hpp"
#include "support/tensors.hpp"

namespace framejet::test {
namespace {

using enum Function;

class CpuBackendTest : public testing::Test {
 protected:
  void SetUp() override {
    try {
      openvino::api();
    } catch (const DeviceError& error) {
      FRAMEJET_REQUIRE(false, error.what());
    }
  }

  static Item run_on_cpu(const Graph& graph, const Item& inputs) {
    return make_cpu_backend(graph, CpuGoal::kLatency)->run({&inputs, 1})[0];
  }

  static void expect_as_reference(const Graph& graph, const Item& inputs, double tolerance = 1e-5) {
    const Item expected = reference::run(graph, inputs);
    const Item outputs = run_on_cpu(graph, inputs);
    ASSERT_EQ(outputs.size(), expected.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_EQ(outputs[i].type(), expected[i].type()) << graph.outputs[i].name;
      EXPECT_THAT(outputs[i], is_close_to(expected[i], tolerance)) << graph.outputs[i].name;
    }
  }
};

/// Under ASan, a process gets slower with each model that OpenVINO compiles in it.
constexpr int kOnnxCaseParts = 8;

class CpuConformance : public CpuBackendTest, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(, CpuConformance, testing::Range(0, kOnnxCaseParts));

TEST_P(CpuConformance, PassesOnnxCases) {
  FRAMEJET_REQUIRE(!onnx_case_folders().empty(), "libonnx-testdata is not installed");
  std::vector<std::string> folders = onnx_case_folders(false);
  // One quotient of this case is within rounding of a tie, and OpenVINO multiplies by a reciprocal.
  std::erase_if(folders,
                [](const auto& folder) { return folder.ends_with("/test_dynamicquantizelinear"); });
  std::vector<std::string> part;
  for (std::size_t i = GetParam(); i < folders.size(); i += kOnnxCaseParts) {
    part.push_back(folders[i]);
  }
  run_onnx_cases(part, [](const OnnxCase& known) { return run_on_cpu(known.graph, known.inputs); });
}

TEST_F(CpuBackendTest, AttendsToConstantValues) {
  const Shape shape{1, 8, 32, 32};
  Graph graph;
  Builder builder(graph);
  const ValueId queries = graph.add_input("queries", {DataType::kFloat32, shape});
  const ValueId keys = graph.add_input("keys", {DataType::kFloat32, shape});
  const ValueId weights = builder.add(op::Softmax{3}, {builder.matmul(queries, keys)});
  graph.add_output("mixed", builder.matmul(weights, builder.constant(random_tensor(shape, 1))));
  expect_as_reference(graph, {random_tensor(shape, 2), random_tensor(shape, 3)});
}

TEST_F(CpuBackendTest, KeepsFractionsBesideAnIntegerThatWasCast) {
  const Shape shape{1, 3, 4};
  for (const DataType type : {DataType::kUint8, DataType::kInt32, DataType::kInt64}) {
    for (const Function function : {Function::kAdd, Function::kMul}) {
      Graph graph;
      Builder builder(graph);
      const ValueId x = graph.add_input("x", {DataType::kFloat32, shape});
      const ValueId n = builder.cast(graph.add_input("n", {type, shape}), DataType::kFloat32);
      graph.add_output("y", builder.apply(function, {x, n}));
      expect_as_reference(graph,
                          {random_tensor(shape, 1), random_tensor(shape, 2, 1, 99).cast(type)});
    }
  }
}

TEST_F(CpuBackendTest, MatchesTheReferenceOnRealModels) {
  for (const char* name : {"yolox_nano", "yolov5n_fp16", "yolo11n_pose", "plate_reader_cct",
                           "ppocrv4_rec", "simplepose", "vittrack", "osnet_x0_25"}) {
    SCOPED_TRACE(name);
    const std::string file = fmt::format("models/{}.onnx", name);
    REQUIRE_ASSET(file);
    const Graph graph = load_model(asset(file), {.image_size = Size{320, 48}}).graph;
    Item inputs;
    for (const Port& input : graph.inputs) {
      const float high = is_float(input.declared) ? 1 : 256;
      inputs.push_back(random_tensor(graph.shape(input.value), 1, 0, high).cast(input.declared));
    }
    expect_as_reference(graph, inputs, 1e-3);
  }
}

TEST_F(CpuBackendTest, RunsFusedOperators) {
  Graph graph;
  Builder builder(graph);
  const ValueId image = graph.add_input("image", {DataType::kFloat32, {1, 4, 5, 6}});
  const Expression silu_plus_residual = {{kInput},
                                         {kSilu, DataType::kFloat32, {0}},
                                         {kInput, DataType::kFloat32, {1}},
                                         {kAdd, DataType::kFloat32, {1, 2}},
                                         {kLiteral, DataType::kFloat32, {}, 0.5},
                                         {kMul, DataType::kFloat32, {3, 4}}};
  const ValueId weights = builder.constant(random_tensor({4, 4, 1, 1}, 2));
  const ValueId vector = builder.constant(random_tensor({4}, 3));
  graph.add_output(
      "conv", builder.add(op::Conv{{}, 1, silu_plus_residual}, {image, weights, vector, image}));
  graph.add_output("mean", builder.add(op::SoftmaxMean{1}, {image, vector}));
  graph.add_output("normal", builder.add(op::Normalize{1, 1e-3F}, {image}));
  expect_as_reference(graph, {random_tensor({1, 4, 5, 6}, 1)});
}

TEST_F(CpuBackendTest, KeepsTheRulesOfIntegersAndPositions) {
  Graph graph;
  Builder builder(graph);
  const ValueId x = graph.add_input("x", {DataType::kInt64, {2, 3}});
  const ValueId y = graph.add_input("y", {DataType::kFloat32, {1, 5}});
  graph.add_output("quotient", builder.apply(kDiv, {x, 2.0}));
  graph.add_output("remainder", builder.apply(kMod, {x, -4.0}));
  graph.add_output("gathered", builder.add(op::Gather{1}, {y, x}));
  graph.add_output("bytes", builder.cast(y, DataType::kUint8));
  graph.add_output("whole", builder.cast(y, DataType::kInt32));
  graph.add_output("truth", builder.cast(y, DataType::kBool));
  graph.add_output("rounded", builder.apply(kRound, {y}));
  const Tensor floats = Tensor::of<float>({1, 5}, {-2.7F, 0.5F, 0, 2.5F, 300});
  expect_as_reference(graph, {Tensor::of<std::int64_t>({2, 3}, {-7, 7, -1, 0, 3, 99}), floats});
  expect_as_reference(graph,
                      {Tensor::of<std::int64_t>({2, 3}, {1LL << 40, 1, 2, 3, 4, 5}), floats});
  expect_as_reference(graph,
                      {Tensor::of<std::int64_t>({2, 3}, {(1 << 30) + 3, 1, 2, 3, 4, 5}), floats});
}

TEST_F(CpuBackendTest, AvoidsOpenVinosFaults) {
  Graph graph;
  Builder builder(graph);
  const ValueId x = graph.add_input("x", {DataType::kFloat32, {3}});
  graph.add_output("dot product", builder.matmul(x, x));
  graph.add_output("remainder", builder.apply(kFmod, {x, HUGE_VAL}));
  expect_as_reference(graph, {random_tensor({3}, 1)});
}

/// Never downloads: `make demo` leaves the weights in the cache.
TEST_F(CpuBackendTest, DetrFindsFourPeopleAndABus) {
  REQUIRE_ASSET("images/bus.jpg");
  const std::optional<CachedFile> weights =
      find_in_hub_cache({"facebook/detr-resnet-50", "main", "model.safetensors"});
  FRAMEJET_SKIP_UNLESS(weights, "DETR is not in the Hugging Face cache");
  const Graph graph = load_model(weights->path, {.image_size = Size{405, 540}}).graph;

  const RgbImage photo = ffmpeg_rgb(asset("images/bus.jpg"));
  constexpr float kMean[] = {0.485F, 0.456F, 0.406F};
  constexpr float kDeviation[] = {0.229F, 0.224F, 0.225F};
  std::vector<float> pixels;
  for (int channel = 0; channel < 3; ++channel) {
    for (int i = 0; i < 405 * 540; ++i) {
      const float value = photo.at(i % 405 * 2, i / 405 * 2)[channel] / 255.0F;
      pixels.push_back((value - kMean[channel]) / kDeviation[channel]);
    }
  }
  const Item outputs = run_on_cpu(graph, {Tensor::of({1, 3, 540, 405}, pixels)});
  const Tensor scores = reference::evaluate(op::Softmax{2}, {outputs.data(), 1})[0];
  const auto count_of = [&](int label) {
    const Tensor column = reference::evaluate(op::Slice{2, label, 1}, {&scores, 1})[0];
    return std::ranges::count_if(column.values<float>(), [](float score) { return score > 0.95F; });
  };
  EXPECT_EQ(count_of(1), 4);
  EXPECT_EQ(count_of(6), 1);
}

TEST_F(CpuBackendTest, GivesOutputsThatNoNodeMakes) {
  Graph graph;
  Builder builder(graph);
  graph.add_input("unused", {DataType::kFloat32, {1}});
  const ValueId x = graph.add_input("x", {DataType::kFloat16, {3}});
  const ValueId negated = builder.apply(kNeg, {x});
  graph.add_output("x", x);
  graph.add_output("once", negated);
  graph.add_output("constant", builder.scalar(4));
  graph.add_output("twice", negated);
  graph.add_output("view", builder.reshape(negated, {3, 1}));
  expect_as_reference(graph,
                      {random_tensor({1}, 1), random_tensor({3}, 2).cast(DataType::kFloat16)});
}

TEST_F(CpuBackendTest, GivesEachItemAndEachThreadItsOwnResult) {
  Graph graph;
  Builder builder(graph);
  const ValueId x = graph.add_input("x", {DataType::kFloat32, {8, 16}});
  graph.add_output("y", builder.matmul(x, builder.constant(random_tensor({16, 4}, 0))));
  const std::unique_ptr<Backend> backend = make_cpu_backend(graph, CpuGoal::kThroughput);
  std::vector<std::jthread> callers;
  for (unsigned caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&, caller] {
      std::vector<Item> items;
      for (unsigned i = 0; i < 40; ++i) {
        items.push_back({random_tensor({8, 16}, caller * 100 + i)});
      }
      const std::vector<Item> results = backend->run(items);
      for (std::size_t i = 0; i < items.size(); ++i) {
        EXPECT_THAT(results[i][0], is_close_to(reference::run(graph, items[i])[0]));
      }
    });
  }
  const std::vector<Item> wrong = {{random_tensor({8, 16}, 0)}, {random_tensor({16, 8}, 0)}};
  EXPECT_THAT([&] { backend->run(wrong); }, fails_with<ModelError>("'x' must be 8x16, not 16x8"));
}

}  // namespace
}  // namespace framejet::test
