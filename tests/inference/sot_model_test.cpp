#include "tasks/sot/sot_model.hpp"

#include <algorithm>
#include <fstream>
#include <future>

#include "built_model.hpp"
#include "compiler/ir/builder.hpp"
#include "cuda/memory.hpp"
#include "framejet/error.hpp"
#include "inference/describe_model.hpp"
#include "media/reader.hpp"

namespace framejet {
namespace {

constexpr std::string_view kVitTrack = "models/vittrack.onnx";
constexpr std::string_view kBabyClip = "video/dragonbaby.mp4";
constexpr std::string_view kBabyTruth = "truth/dragonbaby.txt";

const Box& box_of(const InferenceResult& result) { return result.objects.at(0).box; }

/// A tracker without weights: a cell's score is its colour's similarity to the template's centre.
/// The search input comes first, and the offset before the size, so only the graph tells them
/// apart.
Model color_tracker() {
  using enum Function;
  Model model;
  Graph& graph = model.graph;
  Builder builder(graph);
  const ValueId search = graph.add_input("x", {DataType::kFloat32, {1, 3, 64, 64}});
  const ValueId kept = graph.add_input("z", {DataType::kFloat32, {1, 3, 32, 32}});
  const ValueId middle = builder.slice(builder.slice(kept, {2, 12, 8}), {3, 12, 8});
  const ValueId color = builder.add(op::Reduce{op::Reduce::Kind::kMean, {2, 3}}, {middle});
  const op::Window box{{16, 16}, {4, 4}, {1, 1}, {8, 8}, {4, 4}};
  const ValueId cells = builder.add(op::Pool{op::Pool::Kind::kAverage, box}, {search});
  const ValueId gaps = builder.apply(kAbs, {builder.apply(kSub, {cells, color})});
  const ValueId gap = builder.add(op::Reduce{op::Reduce::Kind::kSum, {1}}, {gaps});
  const ValueId zeros = builder.apply(kMul, {builder.slice(cells, {1, 0, 2}), 0.0});
  graph.add_output("a", zeros);
  graph.add_output("b", builder.apply(kSigmoid, {builder.apply(kSub, {zeros, 1.0987})}));
  graph.add_output("c", builder.apply(kExp, {builder.apply(kMul, {gap, -0.5})}));
  graph.add_output("unused", builder.apply(kNeg, {color}));
  return model;
}

struct Patch {
  Box box;
  int channel = 0;  ///< Red, green or blue.
};

Box square_at(int x, int y, int side = 32) {
  return {static_cast<float>(x), static_cast<float>(y), static_cast<float>(x + side),
          static_cast<float>(y + side)};
}

/// Patches on black, on `gpu` if there is one.
Frame paint_patches(const std::vector<Patch>& patches, const std::shared_ptr<cuda::Gpu>& gpu,
                    Size upright = {320, 240}, bool on_its_side = false) {
  const Size size = on_its_side ? Size{upright.height, upright.width} : upright;
  auto pixels = std::make_shared<std::vector<std::uint8_t>>(size.width * size.height * 3);
  for (const auto& [box, channel] : patches) {
    for (int y = static_cast<int>(box.y1); y < static_cast<int>(box.y2); ++y) {
      for (int x = static_cast<int>(box.x1); x < static_cast<int>(box.x2); ++x) {
        const int stored =
            on_its_side ? (size.height - 1 - x) * size.width + y : y * size.width + x;
        pixels->at(stored * 3 + channel) = 255;
      }
    }
  }
  Frame frame{.owner = pixels};
  const std::uint8_t* data = pixels->data();
  if (gpu != nullptr) {
    const auto memory = std::make_shared<cuda::DeviceBuffer>(gpu, pixels->size());
    cuda::Stream stream(gpu);
    stream.copy(memory->data(), data, pixels->size());
    stream.synchronize();
    data = reinterpret_cast<const std::uint8_t*>(memory->data());
    frame.owner = memory;
  }
  const int pitch = 3 * size.width;
  frame.picture = {.components = {{{data, pitch, 3}, {data + 1, pitch, 3}, {data + 2, pitch, 3}}},
                   .size = size,
                   .to_rgb = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}},
                   .orientation = on_its_side ? Orientation::kTurn90 : Orientation::kUpright};
  return frame;
}

InferenceRequest request_for(const Frame& frame, SotState& target, std::optional<Box> start = {}) {
  return {{frame.picture}, frame.ready, &target, start};
}

/// The parameter is true for the GPU.
class Sot : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (GetParam()) {
      REQUIRE_GPU();
      gpu_ = test::gpu();
    }
  }

  void open_color_tracker() {
    const Model model = color_tracker();
    const StagePlan plan = plan_stage(describe_model(model), {});
    model_ = gpu_ ? plan.build_for_gpu({gpu_}, model.graph, plan,
                                       {.tuning = Tuning::kOff, .batches = batch_buckets(4)})
                  : plan.build_for_cpu(model.graph, plan, {.device = {Device::Kind::kReference}});
    target_ = model_->make_target();
  }

  void open_vittrack() {
    REQUIRE_ASSET(kVitTrack);
    REQUIRE_ASSET(kBabyClip);
    REQUIRE_ASSET(kBabyTruth);
    if (!gpu_) {
      REQUIRE_CPU_ENGINE();
    }
    model_ = test::BuiltModel({.model = test::asset(kVitTrack)}, gpu_).model;
    target_ = model_->make_target();
    reader_ = open_reader(find_sources(test::asset(kBabyClip))[0], {.gpu = gpu_});
    std::ifstream lines(test::asset(kBabyTruth));
    char comma = 0;
    for (float x = 0, y = 0, w = 0, h = 0; lines >> x >> comma >> y >> comma >> w >> comma >> h;) {
      truth_.push_back({x, y, x + w, y + h});
    }
  }

  InferenceResult infer(const Frame& frame, std::optional<Box> start = {}) const {
    return model_->infer(0, std::vector{request_for(frame, *target_, start)}).results.at(0);
  }

  void expect_found(const Frame& frame, const Box& box) const {
    const InferenceResult result = infer(frame);
    EXPECT_FALSE(result.is_lost);
    EXPECT_GT(iou_of(box_of(result), box), 0.9);
  }

  std::shared_ptr<cuda::Gpu> gpu_;
  std::unique_ptr<StageModel> model_;
  std::unique_ptr<SotState> target_;
  std::unique_ptr<Reader> reader_;
  std::vector<Box> truth_;
};

INSTANTIATE_TEST_SUITE_P(Cpu, Sot, testing::Values(false));
INSTANTIATE_TEST_SUITE_P(Gpu, Sot, testing::Values(true));

TEST_P(Sot, TracksWhatItWasLastStartedOn) {
  open_color_tracker();
  const auto patches = [](int step) {
    return std::vector<Patch>{{square_at(40 + 8 * step, 80), 0},
                              {square_at(120 - 8 * step, 120), 1}};
  };
  for (const int chosen : {0, 1}) {
    const InferenceResult started = infer(paint_patches(patches(0), gpu_), patches(0)[chosen].box);
    EXPECT_EQ(iou_of(box_of(started), patches(0)[chosen].box), 1);
    EXPECT_EQ(started.objects[0].score, 1);
    for (int step = 1; step < 10; ++step) {
      expect_found(paint_patches(patches(step), gpu_), patches(step)[chosen].box);
    }
  }
}

TEST_P(Sot, AHiddenTargetIsHeldAndThenFoundBeyondItsWindow) {
  open_color_tracker();
  const Box first = square_at(100, 100);
  infer(paint_patches({{first}}, gpu_), first);
  for (int frame = 0; frame < 4; ++frame) {
    const InferenceResult result = infer(paint_patches({{square_at(124, 100), 2}}, gpu_));
    EXPECT_TRUE(result.is_lost);
    EXPECT_LT(result.objects[0].score, 0.25);
    EXPECT_EQ(iou_of(box_of(result), first), 1);
  }
  const Frame later = paint_patches({{square_at(164, 92, 48)}}, gpu_);
  for (int frame = 0; frame < 4; ++frame) {
    infer(later);
  }
  expect_found(later, square_at(164, 92, 48));
}

TEST_P(Sot, FramesMayChangeTheirSizeAndLieOnTheirSide) {
  open_color_tracker();
  infer(paint_patches({{square_at(200, 40)}}, gpu_, {320, 240}, true), square_at(200, 40));
  expect_found(paint_patches({{square_at(208, 56)}}, gpu_, {320, 240}, true), square_at(208, 56));
  expect_found(paint_patches({{square_at(432, 112, 64)}}, gpu_, {640, 480}),
               square_at(432, 112, 64));
}

TEST_P(Sot, BadStartsAreRefusedAndOddOnesSurvived) {
  open_color_tracker();
  const Frame frame = paint_patches({{square_at(100, 100)}}, gpu_);
  EXPECT_THAT([&] { infer(frame); }, test::fails_with<Error>("first request has a start box"));
  infer(frame, square_at(100, 100));
  EXPECT_THAT([&] { infer(frame, square_at(400, 100)); },
              test::fails_with<ConfigError>("cannot follow the box 400,100,432,132"));
  expect_found(frame, square_at(100, 100));

  const Box whole{0, 0, 320, 240};
  EXPECT_EQ(iou_of(box_of(infer(frame, Box{-1e9, -1e9, 1e9, 1e9})), whole), 1);
  EXPECT_GT(iou_of(box_of(infer(frame)), whole), 0);
  infer(frame, Box{110, 110, 110.01F, 110.01F});
  EXPECT_NEAR(box_of(infer(frame)).width(), sot::kMinSide, 1e-3);
}

// Each slot has its own targets and frames. Targets start at different times, so batches of every
// size mix starting and running targets.
TEST_P(Sot, TargetsInOverlappingBatchesKeepTheirOwnTemplatesAndBoxes) {
  open_color_tracker();
  const auto drive = [&](int slot) {
    std::vector<std::unique_ptr<SotState>> targets;
    for (int step = 0; step < 12; ++step) {
      if (step % 2 == 0 && std::ssize(targets) < model_->max_batch()) {
        targets.push_back(model_->make_target());
      }
      std::vector<Frame> frames;
      std::vector<InferenceRequest> requests;
      std::vector<Box> expected;
      for (int i = static_cast<int>(targets.size()) - 1; i >= 0; --i) {
        const int y = 24 + 40 * i;
        const int own = (i + slot) % 3;
        expected.push_back(square_at(64 + 16 * step, y));
        const Patch decoy{square_at(64 + 16 * step, y + 32), (own + 1) % 3};
        frames.push_back(paint_patches({{expected.back(), own}, decoy}, gpu_));
        const auto start = step == 2 * i ? std::optional(expected.back()) : std::nullopt;
        requests.push_back(request_for(frames.back(), *targets[i], start));
      }
      const std::vector<InferenceResult> results = model_->infer(slot, requests).results;
      for (std::size_t i = 0; i < expected.size(); ++i) {
        ASSERT_GT(iou_of(box_of(results.at(i)), expected[i]), 0.9) << step << ", " << i;
      }
    }
  };
  std::future<void> other = std::async(
      model_->slots() > 1 ? std::launch::async : std::launch::deferred, drive, model_->slots() - 1);
  drive(0);
  other.get();
}

TEST_P(Sot, VitTrackTracksDragonBaby) {
  open_vittrack();
  FRAMEJET_REQUIRE(model_, "no ViTTrack");
  infer(reader_->read().value(), truth_.at(0));
  float sum = 0;
  for (const Box& truth : std::span(truth_).subspan(1)) {
    sum += iou_of(box_of(infer(reader_->read().value())), truth);
  }
  const float mean = sum / static_cast<float>(truth_.size() - 1);
  RecordProperty("mean_iou", fmt::format("{:.3f}", mean));
  EXPECT_GE(mean, 0.70);
}

TEST_P(Sot, VitTrackFindsTheSameInABatchAsAlone) {
  open_vittrack();
  FRAMEJET_REQUIRE(model_, "no ViTTrack");
  const std::vector<Box> starts{truth_.at(0), {150, 140, 240, 260}, {330, 60, 450, 200}};
  const auto count = std::min<std::size_t>(starts.size(), model_->max_batch());
  std::vector<std::unique_ptr<SotState>> targets(2 * count);
  std::ranges::generate(targets, [&] { return model_->make_target(); });
  for (int step = 0; step < 6; ++step) {
    const Frame frame = reader_->read().value();
    std::vector<InferenceRequest> requests;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const auto start = step == 0 ? std::optional(starts[i % count]) : std::nullopt;
      requests.push_back(request_for(frame, *targets[i], start));
    }
    const BatchResult together = model_->infer(0, std::span(requests).first(count));
    EXPECT_LE(together.bytes_to_host, 128);
    for (std::size_t i = 0; i < count; ++i) {
      const InferenceResult alone = model_->infer(0, {&requests[count + i], 1}).results.at(0);
      EXPECT_GT(iou_of(box_of(alone), box_of(together.results.at(i))), 0.97);
      EXPECT_NEAR(alone.objects[0].score, together.results[i].objects[0].score, 0.02);
    }
  }
}

// The camera pans across one frame until the target has long left, and back.
TEST_P(Sot, VitTrackLosesATargetThatLeavesAndFindsItWhenItReturns) {
  open_vittrack();
  FRAMEJET_REQUIRE(model_, "no ViTTrack");
  const Frame whole = reader_->read().value();
  const auto seen_from = [&](int left) {
    Frame frame = whole;
    frame.picture.size.width = 300;
    for (Component& plane : frame.picture.components) {
      plane.data += static_cast<std::ptrdiff_t>(left >> plane.shift_x) * plane.step_bytes;
    }
    return frame;
  };
  const Box& face = truth_.at(0);
  const Box start{face.x1 - 100, face.y1, face.x2 - 100, face.y2};
  infer(seen_from(100), start);
  for (int step = -29; step <= 30; ++step) {
    const int left = 340 - 8 * std::abs(step);
    const InferenceResult result = infer(seen_from(left));
    if (static_cast<float>(left) > face.x2) {
      EXPECT_TRUE(result.is_lost) << "at step " << step;
    } else if (static_cast<float>(left) < face.x1) {
      EXPECT_FALSE(result.is_lost) << "at step " << step;
    }
  }
  EXPECT_GT(iou_of(box_of(infer(seen_from(100))), start), 0.7);
}

TEST(SotFormat, ADetectorThatIsGivenATargetIsRefusedWithItsShapes) {
  REQUIRE_ASSET("models/yolox_nano.onnx");
  const std::string model = test::asset("models/yolox_nano.onnx");
  const auto refusal = testing::ThrowsMessage<ModelError>(testing::ContainsRegex(
      "yolox_nano.onnx: the format ostrack expects two .* found 'images' of 1x3x416x416"));
  EXPECT_THAT([&] { load_stage_model({.model = model, .format = "ostrack"}); }, refusal);
  EXPECT_THAT([&] { load_stage_model({.model = model, .start = {{square_at(0, 0)}}}); }, refusal);
}

}  // namespace
}  // namespace framejet
