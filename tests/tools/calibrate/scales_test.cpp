// Calibration files, and models that are already quantised.

#include "compiler/quant/scales.hpp"
#include "base/io/files.hpp"
#include "compiler/ir/reference.hpp"
#include "engine/backend.hpp"
#include "framejet/build.hpp"
#include "framejet/error.hpp"
#include "framejet/measure.hpp"
#include "model/int8/calibration.hpp"
#include "model/model.hpp"
#include "model/portable_onnx.hpp"
#include "support/environment.hpp"
#include "support/graphs/quantized_graphs.hpp"
#include "support/tensors.hpp"
#include "tools/calibrate/small_classifier.hpp"

namespace framejet {
namespace {

using test::fails_with;
using testing::ElementsAre;
using testing::Pair;

class Scales : public testing::Test {
 protected:
  static std::vector<std::string> int8_layers(const std::string& path,
                                              const EngineOptions& options) {
    std::vector<std::string> names;
    for (const Inspection::Layer& layer : inspect(path, options).layers) {
      if (layer.precision == Precision::kInt8) {
        names.push_back(layer.name);
      }
    }
    return names;
  }

  /// A model that passes `x` through one Q/DQ pair and a convolution with quantised weights.
  std::string write_pair_model(const Tensor& zero) const {
    const onnx::File file{
        .opset = 17,
        .inputs = {{"x", DataType::kFloat32, Shape{1, 16, 2, 2}}},
        .outputs = {{"y", DataType::kFloat32}, {"grid", DataType::kFloat32}},
        .nodes = {{"q", "QuantizeLinear", {"x", "step", "zero"}, {"counts"}},
                  {"dq", "DequantizeLinear", {"counts", "step", "zero"}, {"grid"}},
                  {"dw", "DequantizeLinear", {"w", "step"}, {"weights"}},
                  {"conv", "Conv", {"grid", "weights"}, {"y"}}},
        .initializers = {
            {"step", Tensor::of<float>({}, {0.5F})},
            {"zero", zero},
            {"w", test::random_tensor({8, 16, 1, 1}, 1, -60, 60).cast(DataType::kInt8)}}};
    return folder.write("pair.onnx", onnx::serialize(file));
  }

  const test::ScratchFolder folder;
  const std::string model = folder.write("model.onnx", onnx::serialize(test::small_classifier()));
  const EngineOptions with_scales{.device = {Device::Kind::kCpu}, .calibration = VERSION_1_SCALES};
  const Tensor picture = test::random_tensor({1, 3, 16, 16}, 3, 0, 1);
};

TEST_F(Scales, AFileOfVersion1StillApplies) {
  EXPECT_THAT(int8_layers(model, with_scales), ElementsAre("calm", "head"));
  const Calibration calibration = read_calibration(VERSION_1_SCALES);
  EXPECT_EQ(parse_calibration(serialize(calibration)).scales, calibration.scales);
}

TEST_F(Scales, PinsAndThePrecisionChooseAmongThem) {
  EngineOptions options = with_scales;
  options.layer_precisions = {{"touchy", Precision::kInt8}, {"calm", Precision::kFp16}};
  EXPECT_THAT(int8_layers(model, options), ElementsAre("touchy", "head"));
  options.precision = Precision::kFp16;
  EXPECT_THAT(int8_layers(model, options), ElementsAre("touchy"));
  options.layer_precisions.clear();
  EXPECT_FALSE(is_quantized(open_model(model, options).graph));
}

TEST_F(Scales, Int8WithoutThemNamesTheCommand) {
  EXPECT_THAT([&] { inspect(model, {.precision = Precision::kInt8}); },
              fails_with<ConfigError>("`framejet calibrate " + model));
}

TEST_F(Scales, ThoseOfAnotherModelAreRefused) {
  const std::string retrained =
      folder.write("retrained.onnx", onnx::serialize(test::small_classifier(1.01F)));
  EXPECT_THAT([&] { inspect(retrained, with_scales); },
              fails_with<ModelError>("for another model: the layer 'calm' has other weights"));
  const std::string cache = folder.write(
      "other.cache", "TRT-8601-EntropyCalibration2\nimages: 3c010a14\n122: 3c010a14\n");
  EXPECT_THAT([&] { inspect(model, {.calibration = cache}); },
              fails_with<ModelError>("for another model: this one lacks 1 of its 2 tensors"));
}

TEST_F(Scales, AnEngineFileHoldsThem) {
  build_engine_file(model, folder / "model.fje", with_scales);
  EXPECT_THAT(int8_layers(folder / "model.fje", {}), ElementsAre("calm", "head"));
  EXPECT_THAT(int8_layers(folder / "model.fje", {.precision = Precision::kFp16}), ElementsAre());
}

TEST_F(Scales, ACacheAppliesToTheTensorsThatItLists) {
  const std::string cache =
      folder.write("a.cache",
                   "TRT-100100-MinMaxCalibration\nimages: 3c010a14\nstem:0: 3c010a14\n"
                   "(Unnamed Layer* 7) [Constant]_output: 3c010a14\nuneven: 7f800000\nscores: 0\n");
  EXPECT_THAT(int8_layers(model, {.calibration = cache}), ElementsAre("calm"));
}

TEST_F(Scales, ACachePassesAsPeopleSaveIt) {
  for (const char* text : {"TRT-8601-EntropyCalibration2\na:0: 3c010a14\n",
                           "\xEF\xBB\xBFTRT-8601-EntropyCalibration2\r\n\r\na:0: 3C010A14 \r\n",
                           "# by hand\n  a:0 :\t0x3c010a14"}) {
    EXPECT_THAT(read_calibration(folder.write("a.cache", text)).scales,
                ElementsAre(Pair("a:0", testing::FloatNear(0.0078759F, 1e-7F))));
  }
  EXPECT_EQ(to_tensorrt_cache(parse_calibration("a:0: 3c010a14")),
            "TRT-8601-EntropyCalibration2\na:0: 3c010a14\n");
}

TEST_F(Scales, ADamagedFileSaysWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "it holds no scales"},
      {"some notes", "it holds no scales"},
      {"TRT-8601-EntropyCalibration2\na: 3c010a14\nb: 3c01", "line 3 is 'b: 3c01'"},
      {R"({"framejet_calibration": 1, "int8": {)", "damaged or cut short"},
      {R"({"framejet_calibration": 2})", "needs a later framejet"},
      {R"({"framejet_calibration": 1, "int8": {"a": -1}})", "'a' under 'int8' must be a number"},
      {R"({"images": []})", "no file of `framejet calibrate`"}};
  for (const auto& wrong : cases) {
    EXPECT_THAT([&] { read_calibration(folder.write("a.json", wrong.first)); },
                fails_with<ModelError>(wrong.second));
  }
}

TEST_F(Scales, AModelWrittenWithPairsMeansTheSame) {
  const Model quantized = open_model(model, with_scales);
  const std::string written = folder.write("qdq.onnx", portable_onnx(quantized.graph, {}));
  EXPECT_THAT(int8_layers(written, {}), ElementsAre("calm", "head"));
  EXPECT_THAT(reference::run(load_model(written).graph, {&picture, 1})[0],
              test::is_close_to(reference::run(quantized.graph, {&picture, 1})[0]));
  EXPECT_THAT([&] { inspect(written, with_scales); }, fails_with<ConfigError>("quantised already"));
}

/// The parameter is an input between 1 and 1.5, which are neighbours on the grid.
class Pairs : public Scales, public testing::WithParamInterface<float> {};
INSTANTIATE_TEST_SUITE_P(NearATie, Pairs, testing::Values(1.24F));
INSTANTIATE_TEST_SUITE_P(OnATie, Pairs, testing::Values(1.25F));

TEST_P(Pairs, OnlySymmetricOnesRunInInt8AndAllAreRight) {
  struct Case {
    Tensor zero;
    std::size_t int8_layers;
    std::vector<float> grid;
  };
  const Case cases[] = {{Tensor::of<std::int8_t>({}, {0}), 1, {-64, 1, 2, 63.5}},
                        {Tensor::of<std::uint8_t>({}, {128}), 1, {-64, 1, 2, 63.5}},
                        {Tensor::of<std::uint8_t>({}, {0}), 0, {0, 1, 2, 100}},
                        {Tensor::of<std::int8_t>({}, {100}), 0, {-100, 1, 2, 13.5}}};
  Tensor x({DataType::kFloat32, {1, 16, 2, 2}});
  std::ranges::copy(std::array{-100.F, GetParam(), 1.75F, 100.F}, x.values<float>().begin());
  for (const Case& one : cases) {
    const std::string path = write_pair_model(one.zero);
    EXPECT_EQ(int8_layers(path, {}).size(), one.int8_layers);
    const std::vector<Tensor> found = Engine(path, {{Device::Kind::kCpu}}).run({{"x", x}});
    const std::span<const float> grid = found[1].values<float>();
    EXPECT_EQ(std::vector(grid.begin(), grid.begin() + 4), one.grid);
    EXPECT_THAT(found[0], test::is_close_to(reference::run(load_model(path).graph, {&x, 1})[0]));
  }
}

TEST_F(Scales, TheCpuPadsAndClipsAsTheReferenceDoesAfterASilu) {
  const Graph graph = test::make_graph([](test::Net& net) {
    const ValueId x = net.silu(net.apply(Function::kMul, {net.input({1, 32, 5, 5}), 3.0}));
    const op::Window padded{.size = {3, 3}, .pad_before = {1, 1}, .pad_after = {1, 1}};
    net.output(test::quantized_conv(net, test::fake_quantize(net, x, 0.02F), 4, padded));
  });
  const std::vector<Item> items = test::random_items(graph, 1);
  const Tensor found =
      make_cpu_backend(graph, CpuGoal::kLatency, Precision::kInt8)->run(items)[0][0];
  EXPECT_LT(test::relative_error(found, reference::run(graph, items[0])[0]), 0.01);
}

TEST_F(Scales, TheCpuDoesNotOverflowOnLargeProducts) {
  onnx::File file =
      onnx::parse_file(read_file(write_pair_model(Tensor({DataType::kInt8, {}})), 1 << 20));
  file.initializers["w"] = Tensor::of({8, 16, 1, 1}, std::vector<std::int8_t>(128, 127));
  const Tensor x = Tensor::of({1, 16, 2, 2}, std::vector(64, 60.F));
  Engine engine(folder.write("loud.onnx", onnx::serialize(file)), {{Device::Kind::kCpu}});
  EXPECT_THAT(engine.run({{"x", x}})[0],
              test::is_close_to(Tensor::of({1, 8, 2, 2}, std::vector(32, 16 * 60 * 63.5F)), 1e-3));
}

}  // namespace
}  // namespace framejet
