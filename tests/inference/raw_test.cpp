// Small ONNX models run end to end: a user's own decoder, and a classifier's final activation.

#include "built_model.hpp"
#include "compiler/onnx/file.hpp"
#include "cuda/memory.hpp"
#include "cuda/stream.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

using testing::ElementsAre;

/// A network whose tensor `levels` is the picture's mean colour. `tail` computes `outputs` from
/// that.
onnx::File colour_network(const decltype(onnx::File::nodes)& tail,
                          const std::vector<onnx::FilePort>& outputs) {
  onnx::File file{.opset = 13};
  file.inputs = {{"image", DataType::kFloat32, Shape{1, 3, 8, 8}}};
  file.outputs = outputs;
  file.nodes = {{"", "GlobalAveragePool", {"image"}, {"mean"}},
                {"", "Flatten", {"mean"}, {"levels"}}};
  file.nodes.insert(file.nodes.end(), tail.begin(), tail.end());
  return file;
}

/// A network whose second output has a data-dependent length.
onnx::File lit_channels() {
  return colour_network({{"", "NonZero", {"levels"}, {"lit"}}}, {{"levels"}, {"lit"}});
}

class SmallGraph : public testing::Test {
 protected:
  /// The results for a red, a cyan and a black picture of 16 by 16 pixels.
  std::vector<InferenceResult> results(const onnx::File& file, StageConfig stage) const {
    constexpr std::array<std::uint8_t, 9> kColours{255, 0, 0, 0, 51, 102, 0, 0, 0};
    const std::uint8_t* rgb = kColours.data();
    cuda::DeviceBuffer memory;
    if (gpu) {
      memory = {gpu, kColours.size()};
      cuda::Stream stream(gpu);
      stream.copy(memory.data(), rgb, kColours.size());
      stream.synchronize();
      rgb = reinterpret_cast<const std::uint8_t*>(memory.data());
    }
    std::vector<Frame> frames(3);
    for (Frame& frame : frames) {
      frame.picture = {.components = {{{rgb, 0, 0}, {rgb + 1, 0, 0}, {rgb + 2, 0, 0}}},
                       .size = {16, 16},
                       .to_rgb = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}}};
      rgb += 3;
    }
    stage.model = folder.write("model.onnx", onnx::serialize(file));
    stage.engine.device = {gpu ? Device::Kind::kCuda : Device::Kind::kReference};
    stage.preprocess = {.mean = {{0, 0, 0}}, .std = {{1, 1, 1}}};
    return test::BuiltModel(stage, gpu).infer_frames(frames).results;
  }

  void expect_a_decoder_to_see_only_what_is_filled() const {
    const AttributeDecoder describe = [](std::span<const Tensor> outputs) {
      EXPECT_EQ(outputs.size(), 2);
      return Attribute{.label = to_string(outputs[1].type()),
                       .keypoints = {{4, 2}},
                       .values = {outputs[0].values<float>()[2]}};
    };
    const std::vector<InferenceResult> found = results(lit_channels(), {.decoder = describe});
    EXPECT_EQ(found[0].attribute.label, "int64 2x1");
    EXPECT_EQ(found[1].attribute.label, "int64 2x2");
    EXPECT_EQ(found[2].attribute.label, "int64 2x0");
    EXPECT_THAT(found[1].attribute.values, ElementsAre(testing::FloatNear(0.4F, 1e-3F)));
    EXPECT_THAT(found[1].attribute.keypoints, ElementsAre(testing::FieldsAre(8, 4, 1)));
  }

  test::ScratchFolder folder;
  std::shared_ptr<cuda::Gpu> gpu;
};

class SmallGraphGpu : public SmallGraph {};

TEST_F(SmallGraph, ADecoderSeesOnlyWhatIsFilled) { expect_a_decoder_to_see_only_what_is_filled(); }

TEST_F(SmallGraphGpu, ADecoderSeesOnlyWhatIsFilled) {
  REQUIRE_GPU();
  gpu = test::gpu();
  expect_a_decoder_to_see_only_what_is_filled();
}

TEST_F(SmallGraph, ADecodersObjectsPassTheStagesFilters) {
  const ObjectDecoder detect = [](std::span<const Tensor> outputs) {
    std::vector<Detection> found{{{1, 1, 1, 1}, 1, 0}};
    for (const float level : outputs[0].values<float>()) {
      found.push_back({{1, 1, 2, 3}, level, static_cast<int>(found.size()) - 1});
    }
    return found;
  };
  const auto classes = [&](StageConfig stage) {
    stage.decoder = detect;
    std::vector<int> found;
    const InferenceResult cyan = results(lit_channels(), stage)[1];
    for (const Detection& one : cyan.objects) {
      found.push_back(one.class_id);
      EXPECT_EQ(one.box.y2, 6);
    }
    return found;
  };
  EXPECT_THAT(classes({.score = 0.1F}), ElementsAre(2, 1));
  EXPECT_THAT(classes({.score = 0.1F, .max_objects = 1}), ElementsAre(2));
  EXPECT_THAT(classes({.classes = {"0", "1"}, .score = 0}), ElementsAre(1, 0));
  EXPECT_THAT([&] { classes({.labels = folder.write("two", "a\nb")}); },
              test::fails_with<ModelError>("gave the class 2, but classes run from 0 to 1"));
  EXPECT_THAT([&] { classes({.format = "yolov8"}); }, test::fails_with<ConfigError>("must be raw"));
}

TEST_F(SmallGraph, RawNeedsADecoderAndVaryingOutputsNeedRaw) {
  EXPECT_THAT([&] { results(lit_channels(), {.format = "raw"}); },
              test::fails_with<ConfigError>("model.onnx: the format raw needs a decoder"));
  EXPECT_THAT([&] { results(lit_channels(), {.format = "classify"}); },
              test::fails_with<ModelError>("'levels' of 1x3, 'lit' of 2x3, depend on the picture"));
}

TEST_F(SmallGraph, AClassifiersScoreIsAProbabilityHoweverItsGraphEnds) {
  constexpr float kSoftmax = 0.5761F;  // softmax(1, 0, 0)[0]
  const std::pair<decltype(onnx::File::nodes), float> cases[] = {
      {{{"", "Identity", {"levels"}, {"y"}}}, kSoftmax},
      {{{"", "Softmax", {"levels"}, {"p"}}, {"", "Flatten", {"p"}, {"y"}}}, kSoftmax},
      {{{"", "LogSoftmax", {"levels"}, {"y"}}}, kSoftmax},
      {{{"", "Softmax", {"levels"}, {"p"}}, {"", "Log", {"p"}, {"y"}}}, kSoftmax},
      {{{"", "Exp", {"levels"}, {"e"}},
        {"", "ReduceSum", {"e"}, {"s"}},
        {"", "Div", {"e", "s"}, {"y"}}},
       kSoftmax},
      {{{"", "Sigmoid", {"levels"}, {"y"}}}, 0.7311F},
  };
  for (const auto& [tail, score] : cases) {
    const Attribute red =
        results(colour_network(tail, {{"y"}}), {.format = "classify"})[0].attribute;
    EXPECT_EQ(red.class_id, 0);
    EXPECT_NEAR(red.score.value_or(0), score, 1e-3) << tail.back().type;
  }
}

}  // namespace
}  // namespace framejet
