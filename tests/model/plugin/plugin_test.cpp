#include <cstdlib>
#include <filesystem>

#include "compiler/onnx/file.hpp"
#include "cuda/nvrtc.hpp"
#include "engine/cuda/layers.hpp"
#include "framejet/engine.hpp"
#include "framejet/error.hpp"
#include "model/model.hpp"
#include "support/graphs/run_in_arena.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

using test::fails_with;

class Plugin : public testing::Test {
 protected:
  /// `-ThresholdPool(-x)`: a plugin between two built-in operators.
  std::string write_model(std::int64_t size = 2) const {
    const onnx::File file{
        .opset = 17,
        .inputs = {{"x", DataType::kFloat32, Shape{1, 1, 2, 6}}},
        .outputs = {{"y", DataType::kFloat32}},
        .nodes = {
            {"before", "Neg", {"x"}, {"a"}},
            {"pool", "example.ThresholdPool", {"a"}, {"b"}, {{"size", size}, {"threshold", 1.5F}}},
            {"after", "Neg", {"b"}, {"y"}}}};
    return folder.write("model.onnx", onnx::serialize(file));
  }

  /// The plugin alone, with an input scale of 0.5 and an output scale of 0.25.
  std::string write_quantized_model() const {
    const onnx::File file{
        .opset = 17,
        .inputs = {{"x", DataType::kFloat32, Shape{1, 1, 2, 6}}},
        .outputs = {{"y", DataType::kFloat32}},
        .nodes = {{"q1", "QuantizeLinear", {"x", "half", "zero"}, {"a"}},
                  {"d1", "DequantizeLinear", {"a", "half", "zero"}, {"b"}},
                  {"pool", "example.ThresholdPool", {"b"}, {"c"}, {{"threshold", 1.5F}}},
                  {"q2", "QuantizeLinear", {"c", "quarter", "zero"}, {"d"}},
                  {"d2", "DequantizeLinear", {"d", "quarter", "zero"}, {"y"}}},
        .initializers = {{"half", Tensor::of<float>({}, {0.5F})},
                         {"quarter", Tensor::of<float>({}, {0.25F})},
                         {"zero", Tensor({DataType::kInt8, {}})}}};
    return folder.write("quantized.onnx", onnx::serialize(file));
  }

  static Tensor int8_input() {
    return Tensor::of<float>({1, 1, 2, 6}, {2.1, 2, 0, -9, 50, 60, 3, 1.6, 1, 1, 40, 70});
  }
  static Tensor int8_result() { return Tensor::of<float>({1, 1, 1, 3}, {2.25, 0, 31.75}); }

  void expect_right_results(const EngineOptions& options) const {
    const Tensor two_items =
        Tensor::of<float>({2, 1, 2, 6}, {-1, -2, 0,  9, -3, -3, -4, -1.5, 1, -1, -3, -7,  //
                                         0,  0,  -8, 0, 0,  0,  0,  0,    0, 0,  0,  -2});
    EXPECT_THAT(Engine(write_model(), options).run({{"x", two_items}})[0],
                test::is_close_to(Tensor::of<float>({2, 1, 1, 3}, {-3, 0, -4, 0, -8, -2}), 0));
  }

  void run(const test::Words& command) const {
    const test::Outcome outcome = test::Process(folder.path(), command).wait();
    ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  }

  /// Compiles C source into a plugin library.
  std::string make_library(std::string_view source) const {
    const char* compiler = std::getenv("CC");
    run({compiler != nullptr ? compiler : "cc", "-std=c99", "-pedantic-errors", "-shared", "-fPIC",
         "-I", include, "-o", "lib.so", folder.write("lib.c", source)});
    return folder / "lib.so";
  }

  void open_with(const std::string& plugin, std::int64_t size = 2) const {
    load_model(write_model(size), {}, {&plugin, 1});
  }

  const test::ScratchFolder folder;
  const std::string include = FRAMEJET_SOURCE_DIR "/include";
  const std::string example = test::program("libthreshold_pool.so");
};

TEST_F(Plugin, TheExampleBuildsOutsideTheTreeAndRunsOnACpu) {
  std::filesystem::copy(FRAMEJET_SOURCE_DIR "/examples/plugin", folder / "source");
  run({"cmake", "-S", "source", "-B", "build", "-DFRAMEJET_INCLUDE_DIR=" + include});
  run({"cmake", "--build", "build"});
  for (const Device::Kind kind : {Device::Kind::kCpu, Device::Kind::kReference}) {
    expect_right_results({.device = {kind}, .plugins = {folder / "build/libthreshold_pool.so"}});
  }
}

TEST_F(Plugin, TheExamplesKernelCompilesInBothPrecisions) {
  REQUIRE_NVRTC();
  const Graph graph = load_model(write_model(), {}, {&example, 1}).graph;
  for (const Precision precision : {Precision::kFp16, Precision::kFp32}) {
    const Layer layer = layers_of(make_plan(graph, {precision}))[1];
    EXPECT_EQ(size_bytes(layer.inputs[0].layout.element), precision == Precision::kFp16 ? 2 : 4);
    EXPECT_THAT(cuda::compile(find_tactics(layer, {})[0].source(), test::gpu_of(75)),
                testing::StartsWith("\177ELF"));
  }
}

TEST_F(Plugin, TheExampleOffersInt8BetweenQuantizedTensors) {
  const Graph graph = load_model(write_quantized_model(), {}, {&example, 1}).graph;
  const Plan plan = make_plan(graph, {Precision::kInt8});
  const Layer layer = layers_of(plan)[1];
  EXPECT_EQ(layer.precision, Precision::kInt8);
  EXPECT_EQ(layer.inputs[0].layout.scale, 0.5F);
  EXPECT_EQ(layer.outputs[0].layout.scale, 0.25F);
  const std::vector<Tensor> item{int8_input()};
  EXPECT_THAT(test::run_in_arena(plan, {&item, 1})[0][0], test::is_close_to(int8_result(), 0));
  REQUIRE_NVRTC();
  EXPECT_THAT(cuda::compile(find_tactics(layer, {})[0].source(), test::gpu_of(75)),
              testing::StartsWith("\177ELF"));
}

class GpuPlugin : public Plugin {};

TEST_F(GpuPlugin, TheExampleRunsInInt8) {
  REQUIRE_GPU();
  Engine engine(write_quantized_model(), {.device = {Device::Kind::kCuda}, .plugins = {example}});
  EXPECT_THAT(engine.run({{"x", int8_input()}})[0], test::is_close_to(int8_result(), 0));
}

TEST_F(GpuPlugin, TheExampleRunsInBothPrecisions) {
  REQUIRE_GPU();
  for (const Precision precision : {Precision::kFp16, Precision::kFp32}) {
    expect_right_results({.device = {Device::Kind::kCuda},
                          .precision = precision,
                          .batch = 2,
                          .plugins = {example}});
  }
}

TEST_F(Plugin, ItsOwnRefusalNamesTheNode) {
  EXPECT_THAT([&] { open_with(example, 3); },
              fails_with<ModelError>("'pool': its size and stride"));
}

TEST_F(Plugin, WithoutItTheOperatorIsUnknown) {
  EXPECT_THAT([&] { load_model(write_model()); }, fails_with<ModelError>("example.ThresholdPool"));
}

TEST_F(Plugin, AFileThatIsNoPluginIsNamed) {
  EXPECT_THAT([&] { open_with(folder / "none.so"); },
              fails_with<ModelError>("none.so: cannot open"));
  EXPECT_THAT([&] { open_with(make_library("int other;")); },
              fails_with<ModelError>("lib.so is no plugin"));
}

TEST_F(Plugin, AnotherVersionIsRefused) {
  const std::string library = make_library(R"(#include <framejet/plugin.h>
      const FramejetPlugin* framejet_plugin(void) {
        static const FramejetPlugin plugin = {FRAMEJET_PLUGIN_VERSION + 1, 0, 0};
        return &plugin;
      })");
  EXPECT_THAT([&] { open_with(library); }, fails_with<ModelError>("a plugin of version 2"));
}

}  // namespace
}  // namespace framejet
