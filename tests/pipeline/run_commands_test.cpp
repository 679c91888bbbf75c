// Status, added and removed sources, and other calls from outside a running pipeline.

#include <future>
#include <numeric>

#include "pipeline/made_up_run.hpp"
#include "support/heap.hpp"
#include "support/servers.hpp"

namespace framejet::test {
namespace {

using State = SourceStatus::State;
using testing::ElementsAre;

constexpr std::chrono::minutes kLong(5);

class Steering : public MadeUpRun {
 protected:
  Steering() {
    config.server.listen = "0";
    sources = {{.frames = kEndless}, {.frames = 10}, {.frames = kEndless, .period_seconds = 0.005}};
  }

  static SourceConfig endless(const std::string& name) {
    return {.uri = "0", .name = name, .loop = true};
  }

  framejet::Run& open() {
    RunDependencies all = parts();
    all.stop_grace = stop_grace;
    return run.emplace(config, all);
  }
  /// Starts a run whose records go only to the outputs.
  framejet::Run& play() {
    open();
    finished = std::async(std::launch::async, [this] { return run->finish(); });
    return *run;
  }
  Summary stop() {
    run->stop();
    return finished.get();
  }
  void TearDown() override {
    if (run) {
      run->stop();
    }
  }

  SourceStatus status_of(const std::string& name) const {
    const std::vector<SourceStatus> all = run->status().sources;
    return all.at(std::ranges::find(all, name, [](auto& one) { return one.summary.name; }) -
                  all.begin());
  }
  bool comes_to(const std::string& name, State state) const {
    return eventually([&] { return status_of(name).state == state; });
  }
  bool look_at(const std::string& name) {
    return run->visit_next_frame(name, kLong, [](auto&, auto&) {});
  }

  std::chrono::milliseconds stop_grace = kLong;
  std::optional<framejet::Run> run;
  std::future<Summary> finished;
};

TEST_F(Steering, AServerStartsEmptyAndOutlastsItsSources) {
  play();
  for (const char* name : {"first", "second"}) {
    run->add_source({.uri = "1", .name = name}, {});
    ASSERT_TRUE(comes_to(name, State::kEnded));
  }
  const Status status = run->status();
  EXPECT_EQ(status.stages.at(0).items, 20);
  EXPECT_EQ(status.sources.at(1).width, 64);
  for (const StepStatus& step : status.steps) {
    EXPECT_EQ(std::reduce(step.times.counts.begin(), step.times.counts.end()), 20) << step.name;
  }
  EXPECT_TRUE(run->remove_source("first"));
  EXPECT_FALSE(run->remove_source("first"));
  const Summary ended = stop();
  EXPECT_EQ(ended.objects, 20);
  EXPECT_EQ(ended.sources.size(), 1);
  EXPECT_THAT([&] { run->add_source(endless("late"), {}); }, fails_with<ConfigError>("ending"));
}

TEST_F(Steering, StoppingOverloadedCamerasBeginsNoFurtherBatch) {
  config.server = {};
  sources.clear();
  add_sources(32);
  for (SourceConfig& source : config.sources) {
    source.realtime = true;
  }
  std::atomic<int> batches = 0;
  std::latch stopped(1);
  on_batch = [&](std::span<const InferenceRequest>) {
    ++batches;
    stopped.wait();
  };
  stop_grace = {};
  play();
  // A camera drops a frame only once an earlier one is waiting for the stage.
  const auto drops = [](const SourceStatus& camera) { return camera.summary.dropped_frames > 0; };
  EXPECT_TRUE(eventually(
      [&] { return batches == 3 && std::ranges::all_of(run->status().sources, drops); }));
  run->stop();
  stopped.count_down();
  const Summary ended = finished.get();
  EXPECT_EQ(batches, 3);
  std::int64_t dropped = 0;
  for (const SourceSummary& camera : ended.sources) {
    dropped += camera.dropped_frames;
  }
  EXPECT_EQ(ended.frames + dropped, frames.made());
  EXPECT_EQ(frames.now(), 0);
}

TEST_F(Steering, AServerBuildsFullBatchesForSourcesToCome) {
  RunDependencies noting = parts();
  int batch = 0;
  noting.load_stage_model = [&, load = noting.load_stage_model](const StageConfig& stage) {
    const LoadedModel model = load(stage);
    return LoadedModel{model.traits, [&, model](const ModelPlacement& placement) {
                         batch = placement.default_batch;
                         return model.build(placement);
                       }};
  };
  const framejet::Run empty(config, noting);
  EXPECT_EQ(batch, 32);
}

TEST_F(Steering, ASourceBringsItsOwnRules) {
  const std::vector<Position> all{{0, 0}, {1, 0}, {1, 1}, {0, 1}};
  config.stages[0].model = "hopping";
  config.stages[0].track = true;
  config.rules = {{.name = "shared", .zone = all},
                  {.name = "other", .sources = {"b"}, .zone = all}};
  play();
  EXPECT_THAT([&] { run->add_source(endless("a"), {{.name = "shared", .zone = all}}); },
              fails_with<ConfigError>("two rules are named 'shared'"));
  EXPECT_THAT([&] { run->add_source(endless("a"), {{.name = "own", .stage = "x", .zone = all}}); },
              fails_with<ConfigError>("no stage is named 'x'"));
  run->add_source(endless("a"), {{.name = "own", .zone = all}});
  EXPECT_THAT([&] { run->add_source(endless("a"), {}); }, fails_with<ConfigError>("already"));
  ASSERT_TRUE(eventually([&] { return status_of("a").events > 200; }));

  const std::vector<RuleSummary> counts = status_of("a").summary.rules;
  ASSERT_EQ(counts.size(), 2);
  EXPECT_EQ(counts[1].name, "own");
  EXPECT_GT(counts[1].in, 0);
  EXPECT_EQ(run->status().recent_events.size(), 100);
}

TEST_F(Steering, TheCallerMayRemoveASourceWhoseRecordsItHasNotTaken) {
  config.server.listen.clear();
  config.sources = {endless("a"), endless("unstarted")};
  EXPECT_TRUE(open().remove_source("unstarted"));
  ASSERT_TRUE(run->next());
  ASSERT_TRUE(eventually([&] { return status_of("a").summary.frames > 64; }));
  EXPECT_TRUE(run->remove_source("a"));
  std::int64_t next = 1;
  while (const std::optional<FrameResult> result = run->next()) {
    ASSERT_EQ(result->frame, next++);
  }
  EXPECT_EQ(run->finish().frames, next);
}

TEST_F(Steering, AnyNumberOfSourcesLeaveNothingBehind) {
  play();
  std::vector<std::int64_t> heap;
  for (int i = 0; i < 1200; ++i) {
    const std::string name = fmt::format("camera {}", i);
    run->add_source(i % 2 == 0 ? endless(name) : SourceConfig{"1", name}, {});
    look_at(name);
    EXPECT_TRUE(i % 2 == 1 || run->remove_source(name));
    heap.push_back(static_cast<std::int64_t>(heap_bytes()));
  }
  EXPECT_LT(run->status().sources.size(), 300);
  EXPECT_LT(heap[1198] - heap[598], 100'000);
}

TEST_F(Steering, AVisitorGetsTheNextFrameOrNothing) {
  config.sources = {endless("a")};
  EXPECT_FALSE(open().visit_next_frame("a", std::chrono::milliseconds(1), {}));
  finished = std::async(std::launch::async, [this] { return run->finish(); });
  std::optional<Frame> kept;
  EXPECT_TRUE(run->visit_next_frame("a", kLong, [&](const Scene& scene, auto&) {
    EXPECT_EQ(scene.result.objects.at(0).class_id, scene.frame.index);
    kept = scene.frame;
  }));
  EXPECT_THROW(run->visit_next_frame("a", kLong, [](auto&, auto&) { throw Error("no"); }), Error);
  EXPECT_FALSE(look_at("b"));
  stop();
  EXPECT_FALSE(look_at("a"));
  EXPECT_EQ(frames.now(), 1);
}

TEST_F(Steering, AShareLetsEvenlySpacedFramesThrough) {
  config.server.listen.clear();
  config.sources = {{.uri = "1", .name = "a", .realtime = true}};
  open().set_keep_ratio("a", 0.25);
  std::vector<std::int64_t> passed;
  while (const std::optional<FrameResult> result = run->next()) {
    passed.push_back(result->frame);
    EXPECT_THAT(result->timestamp, testing::EndsWith("Z"));
  }
  EXPECT_THAT(passed, ElementsAre(1, 5, 9));
  EXPECT_EQ(run->finish().sources.at(0).skipped_frames, 7);
}

TEST_F(Steering, SourcesGoToTheLeastLoadedDevice) {
  config.stages[0].engine.device = {};
  config.devices = {{Device::Kind::kCpu}, {Device::Kind::kReference}};
  play();
  const auto add = [&](const SourceConfig& source) {
    run->add_source(source, {});
    look_at(source.name);
    return status_of(source.name).device;
  };
  EXPECT_EQ(add(endless("a")), "cpu");
  EXPECT_EQ(add(endless("b")), "reference");
  run->remove_source("a");
  EXPECT_EQ(add({.uri = "2", .name = "200 fps", .realtime = true}), "cpu");
  EXPECT_EQ(add(endless("c")), "reference");
  EXPECT_EQ(add(endless("d")), "reference");
  EXPECT_EQ(stop().device, "cpu, reference");
}

TEST_F(Steering, ADeviceThatIsNamedTwiceHasTwoOfEachStage) {
  config.server.listen.clear();
  config.stages[0].engine.device = {};
  config.devices = {{Device::Kind::kCpu}, {Device::Kind::kCpu}};
  config.sources = std::vector(4, SourceConfig{"1"});
  open();
  ASSERT_TRUE(eventually([&] { return readers.now() == 4; }));
  const Summary ended = run->finish();
  ASSERT_EQ(ended.stages.size(), 2);
  EXPECT_EQ(ended.stages[0].items, 20);
  EXPECT_EQ(ended.stages[1].items, 20);
  ASSERT_EQ(run->status().stages.size(), 1);
  EXPECT_EQ(run->status().stages[0].items, 40);
}

TEST(RecentRate, FollowsTheLastFewSeconds) {
  RecentRate rate;
  EXPECT_EQ(rate.per_second(0.5), 0);
  for (int frame = 0; frame < 300; ++frame) {
    const double now = 7.3 + frame / 30.0;
    rate.count(now);
    EXPECT_NEAR(rate.per_second(now), frame > 0 ? 30 : 0, 0.5);
  }
  EXPECT_EQ(rate.per_second(22), 0);
  rate.count(1000.5);
  EXPECT_NEAR(rate.per_second(1000.5), 0.3, 0.1);
}

}  // namespace
}  // namespace framejet::test
