// One cascade through the public API, with its stages on every mix of devices.

#include "cli/color_model.hpp"
#include "framejet/pipeline.hpp"
#include "support/clips.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

constexpr Device kReference{Device::Kind::kReference};
constexpr Device kCuda{Device::Kind::kCuda};

class MixedDevices : public testing::Test {
 protected:
  struct Played {
    std::vector<FrameResult> frames;
    Event ending;
    Summary summary;
  };

  /// A red picture with a green middle half, whose own middle half is blue.
  MixedDevices() {
    const auto paint = [](Size size, int x, int y, int /*frame*/) {
      const double out = std::max(std::abs(x + 0.5 - size.width / 2.0) / size.width,
                                  std::abs(y + 0.5 - size.height / 2.0) / size.height);
      return out > 0.25 ? Rgb{255, 0, 0} : out > 0.125 ? Rgb{0, 255, 0} : Rgb{0, 0, 255};
    };
    write_clip(folder / "a.mp4", {.size = {256, 256}, .paint = paint});
    folder.write("color.onnx", color_model());
  }

  /// Runs the cascade. The last stage's custom decoder reports the mean colour of its crop.
  Played play(Device outer, Device middle, Device inner, bool async = false) {
    const auto stage = [&](const char* name, const char* input, Device device) {
      return StageConfig{.name = name,
                         .model = folder / "color.onnx",
                         .engine = {.device = device, .batch = 2, .tuning = Tuning::kOff},
                         .input = input};
    };
    PipelineConfig config{.sources = {{folder / "a.mp4"}},
                          .stages = {stage("outer", "", outer), stage("middle", "outer", middle),
                                     stage("inner", "middle", inner)}};
    config.stages[0].track = true;
    config.stages[0].best_crop = folder / "{track}.png";
    config.stages[1].async = async;
    config.stages[2].decoder = AttributeDecoder([](std::span<const Tensor> outputs) {
      const std::span<const float> rows = outputs[0].values<float>();
      return Attribute{.values = {rows[84], rows[105], rows[126]}};
    });
    Played played;
    played.summary =
        Pipeline(config).run([&](const FrameResult& frame) { played.frames.push_back(frame); },
                             [&](const Event& event) { played.ending = event; });
    return played;
  }

  static void expect_nested_colours(const Played& played) {
    EXPECT_EQ(played.frames.size(), 10);
    const Object& outer = played.ending.object.value();
    EXPECT_EQ(outer.label, "red");
    const Object& middle = outer.children.at(0);
    EXPECT_EQ(middle.label, "green");
    EXPECT_NEAR(middle.score, 0.75, 0.03);
    EXPECT_NEAR(middle.box.x1, 96, 0.1);
    EXPECT_NEAR(middle.box.y2, 160, 0.1);
    EXPECT_THAT(middle.attributes.at("inner").values,
                testing::Pointwise(testing::FloatNear(0.05F), {0.0F, 0.0F, 1.0F}));
    const RgbImage crop = ffmpeg_rgb(played.ending.image);
    EXPECT_EQ(crop.size, (Size{128, 128}));
    EXPECT_GT(crop.at(8, 8)[1], 240);
    EXPECT_GT(crop.at(64, 64)[2], 240);
  }

  ScratchFolder folder;
};

using MixedDevicesGpu = MixedDevices;

TEST_F(MixedDevices, OnTheHost) {
  expect_nested_colours(play(kReference, kReference, kReference));
  expect_nested_colours(play(kReference, kReference, kReference, /*async=*/true));
}

TEST_F(MixedDevicesGpu, OnlyAStageOnTheHostBringsPixelsDown) {
  REQUIRE_GPU();
  for (const bool async : {false, true}) {
    const Played on_gpu = play(kCuda, kCuda, kCuda, async);
    expect_nested_colours(on_gpu);
    EXPECT_LT(on_gpu.summary.stages.at(1).bytes_to_host, 1000);

    const Played mixed = play(kCuda, kReference, kCuda, async);
    expect_nested_colours(mixed);
    const StageSummary& middle = mixed.summary.stages.at(1);
    EXPECT_EQ(middle.device, "reference");
    EXPECT_NEAR(1.0 * middle.bytes_to_host / middle.items, 132 * 132 * 1.5, 2000);
  }
  expect_nested_colours(play(kReference, kCuda, kReference));
}

}  // namespace
}  // namespace framejet::test
