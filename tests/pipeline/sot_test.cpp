// Single-object stages with a real model, through the public API.

#include "engine/backend.hpp"
#include "engine/cpu/openvino.hpp"
#include "framejet/framejet.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

// From the clip's ground truth.
constexpr Box kFirstFace{160, 83, 216, 148};
constexpr Box kThirdFace{173, 78, 229, 143};

class FollowedClip : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* name : {"models/vittrack.onnx", "video/dragonbaby.mp4"}) {
      REQUIRE_ASSET(name);
    }
    try {
      openvino::api();
    } catch (const DeviceError&) {
      FRAMEJET_REQUIRE(false, "no OpenVINO");
    }
    config_ = {.sources = {{asset("video/dragonbaby.mp4")}},
               .stages = {{.name = "target",
                           .model = asset("models/vittrack.onnx"),
                           .engine = {.device = {Device::Kind::kCpu}}}},
               .max_frames = 4};
  }

  PipelineConfig config_;
};

void expect_target_near(const Object& target, const Box& box) {
  EXPECT_EQ(target.state, TargetState::kTracked);
  EXPECT_NEAR(target.box.x1 + target.box.x2, box.x1 + box.x2, 16);
  EXPECT_NEAR(target.box.y1 + target.box.y2, box.y1 + box.y2, 16);
}

TEST_F(FollowedClip, EachTargetStartsAtItsOwnTime) {
  config_.stages[0].start = {{.box = Box{330, 60, 450, 200}, .at_seconds = 0.06}, {kFirstFace}};
  Pipeline pipeline(config_);
  for (int frame = 0; frame < 2; ++frame) {
    const FrameResult early = pipeline.next().value();
    ASSERT_EQ(early.objects.size(), 1);
    EXPECT_EQ(early.objects[0].track, 2);
  }
  const FrameResult third = pipeline.next().value();
  ASSERT_EQ(third.objects.size(), 2);
  EXPECT_EQ(third.objects[0].box, config_.stages[0].start[0].box);
  expect_target_near(third.objects[1], kThirdFace);
}

TEST_F(FollowedClip, ATargetStartsFromTheFirstDetectionOfItsClass) {
  REQUIRE_ASSET("models/yolox_nano.onnx");
  config_.stages[0].start = {{.label = "person"}};
  config_.stages.push_back({.model = asset("models/yolox_nano.onnx"),
                            .classes = {"person"},
                            .max_objects = 1,
                            .engine = config_.stages[0].engine});
  const FrameResult first = Pipeline(config_).next().value();
  ASSERT_EQ(first.objects.size(), 2);
  EXPECT_EQ(first.objects[0].box, first.objects[1].box);
  EXPECT_EQ(first.objects[0].label, first.objects[1].label);
  EXPECT_NE(first.objects[0].state, first.objects[1].state);
}

TEST_F(FollowedClip, TheCallerSetsAndEndsATargetWhileItRuns) {
  config_.stages[0].starts_later = true;
  config_.lockstep = true;
  Pipeline pipeline(config_);
  EXPECT_TRUE(pipeline.next().value().objects.empty());
  pipeline.set_target(kFirstFace);
  EXPECT_EQ(pipeline.next().value().objects.size(), 1);
  pipeline.set_target({700, 0, 800, 100});  // Off the frame, so it changes nothing.
  expect_target_near(pipeline.next().value().objects.at(0), kThirdFace);
  pipeline.end_target();
  EXPECT_TRUE(pipeline.next().value().objects.empty());
}

}  // namespace
}  // namespace framejet::test
