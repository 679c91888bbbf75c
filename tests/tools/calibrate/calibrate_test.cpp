#include "framejet/calibrate.hpp"

#include <filesystem>

#include "framejet/engine.hpp"
#include "framejet/error.hpp"
#include "model/int8/calibration.hpp"
#include "support/clips.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "tools/calibrate/small_classifier.hpp"

namespace framejet {
namespace {

using test::fails_with;
using testing::ContainsRegex;
using testing::HasSubstr;

/// The test parameter is the device.
class Calibrate : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") {
      REQUIRE_GPU();
    }
  }

  EngineOptions engine() const {
    return {.device = parse_device(GetParam()), .tuning = Tuning::kOff};
  }

  PipelineConfig config_for(const std::string& source) const {
    return {.sources = {{source}},
            .stages = {{.model = model, .format = "classify", .engine = engine()}}};
  }

  test::Outcome framejet(test::Words words) const {
    words.insert(words.begin(), test::program("framejet"));
    words.insert(words.end(), {"--device", GetParam(), "--tune", "off"});
    return test::Process(folder.path(), words).wait();
  }

  /// A detector that finds the left half of any picture.
  std::string write_detector(float score) const {
    Tensor rows({DataType::kFloat32, {1, 5, 21}});
    for (const auto& [row, value] : {std::pair(0, 8.F), {1, 16}, {2, 16}, {3, 32}, {4, score}}) {
      rows.values<float>()[row * 21] = value;
    }
    const onnx::File file{.opset = 17,
                          .inputs = {{"images", DataType::kFloat32, Shape{1, 3, 32, 32}}},
                          .outputs = {{"output0", DataType::kFloat32}},
                          .nodes = {{"mean", "ReduceMean", {"images"}, {"m"}},
                                    {"none", "Sub", {"m", "m"}, {"n"}},
                                    {"flat", "Squeeze", {"n"}, {"f"}},
                                    {"rows", "Add", {"f", "r"}, {"output0"}}},
                          .initializers = {{"r", rows}}};
    return folder.write("detector.onnx", onnx::serialize(file));
  }

  const test::ScratchFolder folder;
  const std::string model = folder.write("model.onnx", onnx::serialize(test::small_classifier()));
  const std::string clip = test::write_clip(folder / "clip.mp4");
  const std::string scales = folder / "scales.json";
};
INSTANTIATE_TEST_SUITE_P(Cpu, Calibrate, testing::Values("cpu"));
INSTANTIATE_TEST_SUITE_P(Gpu, Calibrate, testing::Values("cuda"));

TEST_P(Calibrate, KeepsTheHarmfulLayerAndSaysSo) {
  const CalibrationReport report = calibrate(config_for(clip), scales);
  EXPECT_EQ(report.items, 10);
  ASSERT_EQ(report.layers.size(), 3);
  for (const CalibrationReport::Layers& layers : report.layers) {
    EXPECT_EQ(layers.is_int8, layers.names[0] != "touchy") << layers.names[0];
    EXPECT_EQ(layers.error.value() > 0.1, !layers.is_int8) << layers.names[0];
  }
  EXPECT_LT(report.error, 0.03);
  EXPECT_EQ(report.agreement, 1);
  EXPECT_GT(calibrate(config_for(clip), scales, {.search_items = 0}).error, 0.1);
}

TEST_P(Calibrate, ItsThreeFormsRunAlike) {
  const NamedTensors picture{{"images", test::random_tensor({1, 3, 16, 16}, 3, 0.2F, 0.8F)}};
  PipelineConfig config = config_for(clip);
  config.stages[0].preprocess = {.scale = 1.F / 255, .mean = {{0, 0, 0}}, .std = {{1, 1, 1}}};
  std::vector<Tensor> results;
  for (const std::string name : {"scales.json", "scales.cache", "qdq.onnx"}) {
    calibrate(config, folder / name);
    EngineOptions options = engine();
    options.calibration = name == "qdq.onnx" ? "" : folder / name;
    results.push_back(Engine(name == "qdq.onnx" ? folder / name : model, options).run(picture)[0]);
    EXPECT_THAT(results.back(), test::is_close_to(results[0], 1e-3)) << name;
  }
  EXPECT_LT(test::relative_error(results[0], Engine(model, engine()).run(picture)[0]), 0.03);
}

TEST_P(Calibrate, AChildStageGetsItsCrops) {
  const auto paint = [](Size size, int x, int y, int) {
    const auto level = static_cast<std::uint8_t>((x < size.width * 3 / 4 ? 10 : 200) + y / 8);
    return test::Rgb{level, level, level};
  };
  PipelineConfig config = config_for(test::write_clip(folder / "dark_left.mp4", {.paint = paint}));
  config.stages[0].preprocess = {.fit = Fit::kStretch, .mean = {{0, 0, 0}}};
  calibrate(config, scales);
  const float on_frames = read_calibration(scales).scales.at("stem:0");

  config.stages[0].input = "halves";
  config.stages.push_back(
      {.name = "halves", .model = write_detector(0.9F), .format = "yolov8", .engine = engine()});
  config.outputs = {{folder / "results.jsonl"}};
  EXPECT_THAT([&] { calibrate(config, scales); },
              fails_with<ConfigError>("--stage one of detect, halves"));
  EXPECT_EQ(calibrate(config, scales, {.stage = "detect"}).items, 10);
  EXPECT_LT(read_calibration(scales).scales.at("stem:0"), on_frames / 3);
  EXPECT_FALSE(std::filesystem::exists(folder / "results.jsonl"));

  write_detector(0);
  EXPECT_THAT([&] { calibrate(config, scales, {.stage = "detect"}); },
              fails_with<SourceError>("'halves' found none in 10 frames"));
}

TEST_P(Calibrate, RefusesAnEmptyOrBlankSetAndWritesNothing) {
  std::filesystem::create_directory(folder / "empty");
  EXPECT_THAT([&] { calibrate(config_for(folder / "empty"), scales); },
              fails_with<SourceError>("the calibration set is empty"));
  const test::Clip black{.paint = [](Size, int, int, int) { return test::Rgb{}; }};
  EXPECT_THAT([&] { calibrate(config_for(test::write_clip(folder / "black.mp4", black)), scales); },
              fails_with<SourceError>("blank: all its 10 frames"));
  EXPECT_FALSE(std::filesystem::exists(scales));
  EXPECT_THAT([&] { calibrate(config_for(clip), model); }, fails_with<ConfigError>("the model"));
}

TEST_P(Calibrate, ReplacesOnlyItsOwnModelsScales) {
  PipelineConfig config = config_for(clip);
  config.stages[0].engine.calibration = folder.write("scales.json", "stale");
  config.stages.push_back({.name = "other",
                           .model = write_detector(0.9F),
                           .engine = {.calibration = folder.write("other.json", "")}});
  const CalibrateOptions options{.stage = config.stages[0].name, .search_items = 0};
  EXPECT_THAT([&] { calibrate(config, folder / "other.json", options); },
              fails_with<ConfigError>("would overwrite the calibration"));
  EXPECT_EQ(calibrate(config, scales, options).items, 10);
}

TEST_P(Calibrate, TheCommandsTakeItsScales) {
  const test::Outcome made =
      framejet({"calibrate", model, clip, "--format", "classify", "--out", scales});
  ASSERT_EQ(made.status, 0) << made.err;
  EXPECT_THAT(made.out, ContainsRegex("fp16 [^\n]* touchy\n"));
  EXPECT_THAT(made.out, ContainsRegex("agreement +100.0%"));

  EXPECT_THAT(framejet({"inspect", model, "--calibration", scales}).out,
              ContainsRegex("int8 +[0-9.]+% of the multiply-adds"));
  EXPECT_THAT(framejet({"bench", model, "--calibration", scales, "--seconds", "0.01"}).out,
              HasSubstr("int8"));
  const test::Words check{"check", model, clip, "--format", "classify", "--calibration", scales};
  EXPECT_EQ(framejet(check).status, 0);
  test::Words forced = check;
  forced.insert(forced.end(), {"--layer-precision", "touchy=int8"});
  EXPECT_THAT(framejet(forced).out, ContainsRegex("first drift +touchy"));

  std::filesystem::create_directory(folder / "job");
  const std::string pipeline = folder.write("job/p.yaml",
                                            "stages: [{name: kind, model: ../model.onnx, format: "
                                            "classify, calibration: ../scales.json}]");
  const test::Outcome ran = framejet({"run", pipeline, clip, "--precision", "int8"});
  EXPECT_EQ(ran.status, 0) << ran.err;
  EXPECT_THAT(ran.out, HasSubstr(R"("frame":9)"));
}

}  // namespace
}  // namespace framejet
