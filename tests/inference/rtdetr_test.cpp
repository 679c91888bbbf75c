// Detectors with a second input and a dynamic size, from the ONNX file to boxes in a frame.

#include <algorithm>

#include "built_model.hpp"
#include "compiler/onnx/file.hpp"
#include "cuda/memory.hpp"
#include "cuda/stream.hpp"
#include "framejet/error.hpp"
#include "support/environment.hpp"

namespace framejet {
namespace {

using Rgb = std::array<std::uint8_t, 3>;
using Wholes = std::vector<std::int64_t>;

constexpr Size kWideFrame{256, 144};
constexpr Size kWideInput{128, 64};

/// A network of stride 32, whose tensor `classes` of 1x1x3 is the picture's mean colour.
onnx::File mean_colour_network(const onnx::FilePort& second_input) {
  constexpr std::int64_t kOpen = onnx::kOpenExtent;
  onnx::File file{.opset = 13};
  file.inputs = {second_input, {"images", DataType::kFloat32, Shape{kOpen, 3, kOpen, kOpen}}};
  file.initializers = {{"times_32", Tensor::of<float>({4}, {1, 1, 32, 32})},
                       {"one_query", Tensor::of<std::int64_t>({3}, {1, 1, 3})}};
  const Wholes cell{32, 32};
  file.nodes = {
      {"", "AveragePool", {"images"}, {"cells"}, {{"kernel_shape", cell}, {"strides", cell}}},
      {"", "Resize", {"cells", "", "times_32"}, {"coarse"}},
      {"", "Mean", {"images", "coarse"}, {"joined"}},
      {"", "GlobalAveragePool", {"joined"}, {"mean"}},
      {"", "Reshape", {"mean", "one_query"}, {"classes"}}};
  return file;
}

/// Detects the strongest colour, in a box from 0.25 to 0.75 across the input and 0.25 to 0.5 down.
onnx::File small_rtdetr() {
  onnx::File file = mean_colour_network({"sizes", DataType::kInt64, Shape{onnx::kOpenExtent, 2}});
  file.outputs = {{"labels"}, {"boxes"}, {"scores"}};
  file.initializers["one"] = Tensor::of<std::int64_t>({1}, {1});
  file.initializers["corners"] = Tensor::of<float>({1, 1, 4}, {0.25F, 0.25F, 0.75F, 0.5F});
  file.nodes.insert(file.nodes.end(),
                    {{"", "Flatten", {"classes"}, {"flat"}},
                     {"", "TopK", {"flat", "one"}, {"scores", "labels"}},
                     {"", "Concat", {"sizes", "sizes"}, {"twice"}, {{"axis", std::int64_t{1}}}},
                     {"", "Cast", {"twice"}, {"scale"}, {{"to", std::int64_t{1}}}},
                     {"", "Mul", {"corners", "scale"}, {"boxes"}}});
  return file;
}

/// Gives the same box as small_rtdetr, but only if its pixel mask is all 1.
onnx::File small_detr() {
  onnx::File file =
      mean_colour_network({"pixel_mask", DataType::kInt64, Shape(3, onnx::kOpenExtent)});
  file.outputs = {{"logits"}, {"pred_boxes"}};
  file.initializers["box"] = Tensor::of<float>({1, 1, 4}, {0.5F, 0.375F, 0.5F, 0.25F});
  file.nodes.insert(file.nodes.end(),
                    {{"", "Identity", {"classes"}, {"logits"}},
                     {"", "Cast", {"pixel_mask"}, {"mask"}, {{"to", std::int64_t{1}}}},
                     {"", "ReduceMean", {"mask"}, {"share"}},
                     {"", "Mul", {"box", "share"}, {"pred_boxes"}}});
  return file;
}

class SecondInput : public testing::Test {
 protected:
  SecondInput() { folder.write("config.json", R"({"id2label": {"0": "r", "1": "g", "2": "b"}})"); }

  test::BuiltModel open(const onnx::File& file, const PreprocessOptions& preprocess) const {
    StageConfig stage{.model = folder.write("model.onnx", onnx::serialize(file))};
    stage.preprocess = preprocess;
    stage.score = 0.1F;
    stage.engine.device = {gpu ? Device::Kind::kCuda : Device::Kind::kReference};
    return {stage, gpu};
  }

  /// The one detection in each of a red, a green and a blue frame, whose brightness is 0.8.
  std::vector<Detection> detect(const test::BuiltModel& detector, Picture picture = {}) const {
    constexpr std::array<Rgb, 3> kColours{{{204, 0, 0}, {0, 204, 0}, {0, 0, 204}}};
    const std::uint8_t* pixels = kColours[0].data();
    cuda::DeviceBuffer memory;
    if (gpu) {
      memory = {gpu, sizeof(kColours)};
      cuda::Stream stream(gpu);
      stream.copy(memory.data(), pixels, sizeof(kColours));
      stream.synchronize();
      pixels = reinterpret_cast<const std::uint8_t*>(memory.data());
    }
    picture.size = kWideFrame;
    picture.to_rgb = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
    std::vector<Frame> frames;
    for (std::size_t i = 0; i < kColours.size(); ++i, pixels += 3) {
      picture.components = {{{pixels, 0, 0}, {pixels + 1, 0, 0}, {pixels + 2, 0, 0}}};
      frames.push_back({.picture = picture});
    }
    std::vector<Detection> found;
    for (const InferenceResult& result : detector.infer_frames(frames).results) {
      const std::vector<Detection>& boxes = result.objects;
      EXPECT_EQ(boxes.size(), 1);
      found.insert(found.end(), boxes.begin(), boxes.end());
    }
    return found;
  }

  static void expect_boxes(const std::vector<Detection>& found, const Box& box, float score) {
    ASSERT_EQ(found.size(), 3);
    for (int i = 0; i < 3; ++i) {
      const Box& at = found[i].box;
      EXPECT_EQ(found[i].class_id, i);
      EXPECT_NEAR(found[i].score, score, 0.01);
      EXPECT_THAT(
          (std::array{at.x1, at.y1, at.x2, at.y2}),
          testing::Pointwise(testing::FloatNear(0.2F), std::array{box.x1, box.y1, box.x2, box.y2}));
    }
  }

  /// Padding is black, so the score tells how much of the input is picture.
  void expect_rtdetr_right_under_every_fit() const {
    const auto stretched = open(small_rtdetr(), {.size = kWideInput});
    EXPECT_THAT(stretched.traits.labels, testing::ElementsAre("r", "g", "b"));
    expect_boxes(detect(stretched), {64, 36, 192, 72}, 0.8F);
    expect_boxes(detect(stretched, {.orientation = Orientation::kTurn90}), {36, 64, 108, 128},
                 0.8F);
    const auto fitted = [&](Fit fit, Size size) {
      return open(small_rtdetr(), {.fit = fit, .size = size});
    };
    expect_boxes(detect(fitted(Fit::kLetterbox, {128, 128})), {64, 8, 192, 72}, 0.45F);
    expect_boxes(detect(fitted(Fit::kLetterbox, {128, 96})), {64, 24, 192, 72}, 0.6F);
    expect_boxes(detect(fitted(Fit::kTopLeft, {128, 128})), {64, 64, 192, 128}, 0.45F);
    expect_boxes(detect(fitted(Fit::kCenterCrop, {288, 288})), {92, 36, 164, 72}, 0.8F);
    expect_boxes(detect(fitted(Fit::kLetterbox, {128, 128}), {.pixel_aspect = 9.0 / 16}),
                 {64, 36, 192, 72}, 0.8F);
  }

  void expect_detr_right_by_its_config() const {
    folder.write("preprocessor_config.json", R"({"size": {"height": 64, "width": 128},
                                                 "image_mean": 0.4, "image_std": 0.2})");
    expect_boxes(detect(open(small_detr(), {})), {64, 36, 192, 72}, 0.881F);  // sigmoid(2)
  }

  test::ScratchFolder folder;
  std::shared_ptr<cuda::Gpu> gpu;
};

class SecondInputGpu : public SecondInput {
 protected:
  void SetUp() override {
    REQUIRE_GPU();
    gpu = test::gpu();
  }
};

TEST_F(SecondInput, RtDetrIsRightUnderEveryFit) { expect_rtdetr_right_under_every_fit(); }
TEST_F(SecondInputGpu, RtDetrIsRightUnderEveryFit) { expect_rtdetr_right_under_every_fit(); }
TEST_F(SecondInput, DetrGetsAMaskAndItsConfig) { expect_detr_right_by_its_config(); }
TEST_F(SecondInputGpu, DetrGetsAMaskAndItsConfig) { expect_detr_right_by_its_config(); }

TEST_F(SecondInput, ASizeThatTheStridesRejectGetsOneThatWorks) {
  for (const onnx::File& file : {small_rtdetr(), small_detr()}) {
    EXPECT_THAT(
        [&] {
          open(file, {.size = Size{640, 360}});
        },
        test::fails_with<ConfigError>("[640, 360]: use multiples of 32, such as [640, 384]"));
  }
  onnx::File broken = small_rtdetr();
  broken.nodes.back().type = "Unheard";
  EXPECT_THAT([&] { open(broken, {.size = Size{640, 360}}); }, testing::Throws<ModelError>());
}

}  // namespace
}  // namespace framejet
