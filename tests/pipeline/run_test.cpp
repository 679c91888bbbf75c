// The run's threads, with made-up sources and detectors. A frame's answer holds the number of its
// source and its own, so any mix-up shows.

#include "pipeline/run.hpp"

#include <algorithm>
#include <map>

#include "core/files.hpp"
#include "framejet/error.hpp"
#include "support/environment.hpp"
#include "support/heap.hpp"

namespace framejet {
namespace {

using test::fails_with;

constexpr std::int64_t kEndless = std::int64_t{1} << 40;

/// How many of something there are, and the most that there ever were.
class Census {
 public:
  /// One more, for as long as the result lives.
  std::shared_ptr<const void> enter() {
    const std::scoped_lock lock(mutex_);
    ++made_;
    most_ = std::max(most_, ++now_);
    return {nullptr, [this](const void*) { --now_; }};
  }
  int now() const { return now_; }
  int made() const { return made_; }
  int most() const { return most_; }

 private:
  std::mutex mutex_;
  std::atomic<int> now_ = 0;
  std::atomic<int> made_ = 0;
  int most_ = 0;
};

struct MadeUpSource {
  std::int64_t frames = 20;
  Size size{64, 48};
  bool fails_at_end = false;
};

class MadeUpReader : public Reader {
 public:
  MadeUpReader(int number, MadeUpSource source, Census& readers, Census& frames)
      : number_(number), source_(source), open_(readers.enter()), frames_(frames) {}

  std::optional<Frame> read() override {
    if (next_ < source_.frames) {
      return Frame{.picture = {.components = {{{nullptr, static_cast<int>(next_), number_}}},
                               .size = source_.size},
                   .owner = frames_.enter(),
                   .index = next_++};
    }
    if (source_.fails_at_end) {
      throw SourceError("source {} is cut", number_);
    }
    return std::nullopt;
  }
  std::optional<std::int64_t> expected_frames() const override { return std::nullopt; }
  bool skipped_files() const override { return false; }
  bool uses_hardware() const override { return false; }

 private:
  int number_;
  MadeUpSource source_;
  std::shared_ptr<const void> open_;
  Census& frames_;
  std::int64_t next_ = 0;
};

class MadeUpDetector : public StageModel {
 public:
  using Hook = std::function<void(std::span<const Question>)>;

  /// If it `hops`, a new object appears in the next of six places every eight frames.
  MadeUpDetector(Hook hook, bool hops) : hook_(std::move(hook)), hops_(hops) {}

  AnsweredBatch answer(int slot, std::span<const Question> frames) override {
    EXPECT_FALSE(in_use_.at(slot).exchange(true));
    EXPECT_LE(frames.size(), max_batch());
    hook_(frames);
    AnsweredBatch batch;
    for (const Question& frame : frames) {
      const Component& numbers = frame.region.picture.components[0];
      const auto source = static_cast<float>(numbers.step_bytes);
      const auto place = static_cast<float>(numbers.pitch_bytes / 8 % 6 * 10);
      batch.answers.push_back(
          {{hops_ ? Detection{{place, 10, place + 9, 40}, 0.9F}
                  : Detection{{source, 0, source + 20, 20}, 0.9F, numbers.pitch_bytes}}});
    }
    in_use_[slot] = false;
    return batch;
  }
  int slots() const override { return 3; }
  int max_batch() const override { return 8; }

 private:
  Hook hook_;
  bool hops_;
  std::array<std::atomic<bool>, 3> in_use_{};
};

class Running : public testing::Test {
 protected:
  using Results = std::map<std::string, std::vector<FrameResult>>;

  Running() { config.stages = {{.model = "made up", .engine = {.device = {Device::Kind::kCpu}}}}; }

  void add_sources(int count, MadeUpSource source = {}) {
    for (int i = 0; i < count; ++i) {
      config.sources.push_back({std::to_string(sources.size())});
      sources.push_back(source);
    }
  }

  RunParts parts() {
    const auto find = [this](const std::string& uri) {
      return std::vector<MediaSource>{{.name = uri, .files = {file}}};
    };
    const auto open = [this](const MediaSource& media, const ReadOptions&) {
      const int number = std::stoi(media.name);
      return std::make_unique<MadeUpReader>(number, sources[number], readers, frames);
    };
    const auto load = [this](const StageConfig& stage) {
      const auto build = [this, model = stage.model](const ModelPlacement&) {
        if (model == "broken") {
          throw ModelError("the model is broken");
        }
        return std::make_unique<MadeUpDetector>(on_batch, model == "hopping");
      };
      return LoadedModel{{.input = {64, 48}, .fit = Fit::kStretch, .labels = {"thing"}}, build};
    };
    return {find, open, load};
  }

  Results run_all() {
    framejet::Run run(config, parts());
    Results results;
    while (std::optional<FrameResult> result = run.next()) {
      results[result->source].push_back(*result);
    }
    summary = run.finish();
    return results;
  }

  test::ScratchFolder folder;
  std::string file = folder.write("video", "");
  PipelineConfig config;
  std::vector<MadeUpSource> sources;
  MadeUpDetector::Hook on_batch = [](std::span<const Question>) {};
  Census readers;
  Census frames;
  Summary summary;
};

TEST_F(Running, EachSourceGetsItsOwnAnswersInOrderThoughBatchesOvertake) {
  add_sources(7, {.frames = 101});
  on_batch = [](std::span<const Question> batch) {
    std::this_thread::sleep_for(
        std::chrono::milliseconds(batch[0].region.picture.components[0].pitch_bytes % 3));
  };
  const Results results = run_all();
  ASSERT_EQ(results.size(), 7);
  for (const auto& [source, records] : results) {
    ASSERT_EQ(records.size(), 101);
    for (int i = 0; i < 101; ++i) {
      ASSERT_EQ(records[i].frame, i);
      ASSERT_EQ(records[i].objects.at(0).class_id, i);
      ASSERT_NEAR(records[i].objects.at(0).box.x1, std::stoi(source), 1e-3);
    }
  }
  EXPECT_EQ(summary.frames, 707);
  EXPECT_GT(summary.mean_batch, 1);
  EXPECT_EQ(frames.now(), 0);
}

TEST_F(Running, OneSourceKeepsEverySlotBusyWithinItsCredits) {
  add_sources(1, {.frames = 2000});
  std::latch all_slots_busy(3);
  std::atomic<int> batches = 0;
  on_batch = [&](std::span<const Question>) {
    if (batches++ < 3) {
      all_slots_busy.arrive_and_wait();
    }
  };
  EXPECT_EQ(run_all()["0"].size(), 2000);
  EXPECT_LE(frames.most(), 34);
}

TEST_F(Running, HugePicturesAreBoundByTheirBytes) {
  add_sources(1, {.frames = 50, .size = {16384, 8192}});
  EXPECT_EQ(run_all()["0"].size(), 50);
  EXPECT_LE(frames.most(), 3);
}

TEST_F(Running, ALiveSourceDropsItsOldestWaitingFrameAndCountsIt) {
  add_sources(1, {.frames = 100});
  config.sources[0].realtime = true;
  on_batch = [&](std::span<const Question>) {
    while (frames.made() < 100) {
      std::this_thread::yield();
    }
  };
  const std::vector<FrameResult> results = run_all()["0"];
  EXPECT_LE(results.size(), 7);
  EXPECT_EQ(results.back().frame, 99);
  EXPECT_EQ(summary.sources.at(0).dropped_frames + summary.frames, 100);
  EXPECT_LE(frames.most(), 7);
}

TEST_F(Running, ShortLivedTracksWithChildrenAndRulesLeaveNothingBehind) {
  constexpr int kFrames = 20'000;
  add_sources(1, {.frames = kFrames});
  config.stages[0].model = "hopping";
  config.stages[0].track = true;
  config.stages.push_back({.name = "child", .model = "made up", .input = "detect"});
  config.stages.push_back({.name = "inner", .model = "made up", .input = "child", .every = {2}});
  config.stages[1].engine = config.stages[2].engine = config.stages[0].engine;
  config.rules = {{.name = "all", .zone = {{0, 0}, {1, 0}, {1, 1}, {0, 1}}}};
  framejet::Run run(config, parts());
  std::vector<std::int64_t> heap;
  while (const std::optional<FrameResult> result = run.next()) {
    if (result->frame % (kFrames / 4) == 1000) {
      heap.push_back(static_cast<std::int64_t>(heap_bytes()));
    }
  }
  EXPECT_GE(run.finish().events, 3 * kFrames / 8);
  EXPECT_LT(heap.at(3) - heap.at(0), 400'000);
}

TEST_F(Running, AThousandSourcesTakeTurns) {
  add_sources(1000, {.frames = 1});
  EXPECT_EQ(run_all().size(), 1000);
  EXPECT_LE(readers.most(), 32);
}

TEST_F(Running, StagesJoinInTheRecordAndTrackEachSourceApart) {
  add_sources(3, {.frames = kEndless});
  config.max_frames = 1;
  config.stages.push_back(config.stages[0]);
  config.stages[0].sources = {"0", "1"};
  config.stages[0].track = true;
  config.stages[1].name = "second";
  config.stages[1].sources = {"1"};
  Results results = run_all();
  EXPECT_EQ(summary.frames, 3);
  ASSERT_EQ(results["0"].at(0).objects.size(), 1);
  EXPECT_EQ(results["0"][0].objects[0].track, 1);
  ASSERT_EQ(results["1"].at(0).objects.size(), 2);
  EXPECT_EQ(results["1"][0].objects[0].track, 1);
  EXPECT_EQ(results["1"][0].objects[1].stage, "second");
  EXPECT_EQ(results["1"][0].objects[1].label, "thing");
  EXPECT_EQ(results["1"][0].objects[1].track, std::nullopt);
  EXPECT_THAT(results["2"].at(0).objects, testing::IsEmpty());
}

TEST_F(Running, AFailingSourceKeepsItsFramesAndSparesTheOthers) {
  add_sources(1, {.frames = 5, .fails_at_end = true});
  add_sources(1, {.frames = 0, .fails_at_end = true});
  add_sources(1);
  Results results = run_all();
  EXPECT_EQ(results["0"].size(), 5);
  EXPECT_EQ(results["2"].size(), 20);
  EXPECT_EQ(summary.failed_sources(), 2);
  EXPECT_EQ(summary.sources.at(0).error, "source 0 is cut");
}

TEST_F(Running, StopFromAnotherThreadWritesAllThatWasDelivered) {
  add_sources(6, {.frames = kEndless});
  config.outputs = {{folder / "r.jsonl"}};
  framejet::Run run(config, parts());
  std::int64_t delivered = 0;
  while (run.next()) {
    if (++delivered == 100) {
      std::jthread([&] { run.stop(); }).join();
    }
  }
  EXPECT_TRUE(run.finish().stopped);
  EXPECT_EQ(std::ranges::count(read_file(folder / "r.jsonl", 1 << 24), '\n'), delivered);
}

TEST_F(Running, MayBeAbandonedBeforeOrAfterItStarts) {
  add_sources(6, {.frames = kEndless});
  config.outputs = {{folder.write("r.jsonl", "earlier")}};
  { const framejet::Run run(config, parts()); }
  EXPECT_EQ(read_file(folder / "r.jsonl", 100), "earlier");
  EXPECT_TRUE(framejet::Run(config, parts()).next());
  EXPECT_EQ(readers.now() + frames.now(), 0);
}

TEST_F(Running, ABrokenModelOrSourceTruncatesNothing) {
  add_sources(1, {.frames = 0, .fails_at_end = true});
  config.outputs = {{folder.write("r.jsonl", "earlier")}};
  run_all();
  add_sources(1);
  config.stages[0].model = "broken";
  EXPECT_THAT([&] { run_all(); }, fails_with<ModelError>("broken"));
  EXPECT_EQ(read_file(folder / "r.jsonl", 100), "earlier");
}

TEST_F(Running, ASourceWithoutFramesLeavesNoStaleResults) {
  add_sources(1, {.frames = 0});
  config.outputs = {{folder.write("r.jsonl", "earlier")}};
  run_all();
  EXPECT_EQ(read_file(folder / "r.jsonl", 100), "");
}

TEST_F(Running, AFailingDeviceEndsTheRunWithItsError) {
  add_sources(6, {.frames = kEndless});
  on_batch = [](std::span<const Question> batch) {
    if (batch[0].region.picture.components[0].pitch_bytes > 30) {
      throw DeviceError("the GPU fell off the bus");
    }
  };
  EXPECT_THAT([&] { run_all(); }, fails_with<DeviceError>("fell off"));
}

TEST_F(Running, AFailingOutputEndsTheRunWithItsError) {
  add_sources(6, {.frames = kEndless});
  config.outputs = {{"/dev/full"}};
  EXPECT_THAT([&] { run_all(); }, fails_with<OutputError>("No space left"));
}

TEST(Metering, TheLimitingStepIsTheBusiestForItsThreads) {
  const auto limit = [](double decode, double output, double busy) {
    Meter meter;
    meter.start();
    meter.frame_finished(0, {});
    const SourceWork source{
        .running_seconds = 10, .decode_seconds = decode, .output_seconds = output};
    const StageWork stage{.busy_seconds = busy, .sample_seconds = 1, .infer_seconds = 2};
    return meter.summarise({&source, 1}, {&stage, 1}).limiting_step;
  };
  EXPECT_EQ(limit(9, 2, 0), "decode");
  EXPECT_EQ(limit(2, 9, 0), "output");
  EXPECT_EQ(limit(2, 2, 1e6), "infer");
}

}  // namespace
}  // namespace framejet
