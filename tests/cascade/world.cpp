#include "world.hpp"
#include "tasks/task_table.hpp"

#include <algorithm>
#include <array>

namespace framejet::test {
namespace {

class WorldReader : public Reader {
 public:
  WorldReader(int frames, std::atomic<int>& alive) : frames_(frames), alive_(alive) {}

  std::optional<Frame> read() override {
    if (next_ == frames_) {
      return std::nullopt;
    }
    using Pixels = std::array<std::uint8_t, std::size_t{3} * kWorld.width * kWorld.height>;
    ++alive_;
    const std::shared_ptr<Pixels> pixels(new Pixels, [&alive = alive_](Pixels* gone) {
      gone->fill(255);  // Makes a use after free visible.
      delete gone;
      --alive;
    });
    std::uint8_t* sample = pixels->data();
    for (int i = 0; i < kWorld.width * kWorld.height; ++i) {
      *sample++ = next_;
      *sample++ = i % kWorld.width;
      *sample++ = i / kWorld.width;
    }
    Frame frame{.picture = {.size = kWorld}, .owner = pixels, .index = next_};
    for (int i = 0; i < 3; ++i) {
      frame.picture.components[i] = {pixels->data() + i, 3 * kWorld.width, 3};
      frame.picture.to_rgb[i][i] = 1;
    }
    frame.time = next_++ / kWorldFps;
    return frame;
  }
  std::optional<std::int64_t> expected_frames() const override { return frames_; }
  bool skipped_files() const override { return false; }
  bool uses_hardware() const override { return false; }

 private:
  int frames_;
  int next_ = 0;
  std::atomic<int>& alive_;
};

Sight sight_of(const InferenceRequest& request) {
  const Region& region = request.region;
  const Box middle = to_picture(region, Box{100, 50, 100, 50});
  const auto sample = [&](int i) -> int {
    const Component& part = region.picture.components[i];
    return part.data[std::lround(middle.y1) * part.pitch_bytes + std::lround(middle.x1) * 3];
  };
  return {sample(0), sample(1), sample(2), &request};
}

class ScriptedModel : public StageModel {
 public:
  explicit ScriptedModel(std::function<InferenceResult(const Sight&)> script)
      : script_(std::move(script)) {}

  BatchResult infer(int /*slot*/, std::span<const InferenceRequest> requests) override {
    EXPECT_LE(requests.size(), max_batch());
    BatchResult batch;
    for (const InferenceRequest& request : requests) {
      batch.results.push_back(script_(sight_of(request)));
    }
    return batch;
  }
  int slots() const override { return 2; }
  int max_batch() const override { return 4; }
  std::unique_ptr<SotState> make_target() override { return std::make_unique<SotState>(); }

 private:
  std::function<InferenceResult(const Sight&)> script_;
};

}  // namespace

ModelTraits& World::add_model(const std::string& name, std::string_view format, Script script,
                              std::vector<std::string> labels) {
  const auto noting = [this, name, script = std::move(script)](const Sight& sight) {
    {
      const std::scoped_lock lock(mutex_);
      sights_[name].push_back(sight);
    }
    return script(sight);
  };
  models_[name] = {
      {*format_named(format).task, "made-up", kWorld, Fit::kStretch, 0, std::move(labels)}, noting};
  return models_[name].first;
}

void World::add_detector(const std::string& name,
                         std::function<std::vector<Detection>(Sight)> script,
                         std::vector<std::string> labels) {
  const auto infer = [script = std::move(script)](const Sight& sight) {
    return InferenceResult{script(sight)};
  };
  add_model(name, "yolov8", infer, std::move(labels));
}

void World::add_reader(const std::string& name, std::function<std::string(Sight)> script) {
  add_model(name, "slots", [script = std::move(script)](const Sight& sight) {
    return InferenceResult{.attribute = {.text = script(sight), .score = 0.95F}};
  });
}

PipelineConfig World::configure(const std::string& yaml, int sources) {
  PipelineConfig config = load_pipeline(folder.write("pipeline.yaml", "device: cpu\n" + yaml));
  for (StageConfig& stage : config.stages) {
    stage.model = stage.name;
  }
  for (int i = 0; i < sources; ++i) {
    config.sources.push_back({folder.write("video", ""), fmt::format("camera{}", i)});
  }
  return config;
}

RunDependencies World::parts() {
  const auto find = [](const std::string& uri) {
    return std::vector<MediaSource>{{.name = uri, .files = {uri}}};
  };
  const auto open = [this](const MediaSource&, const ReadOptions&) {
    return std::make_unique<WorldReader>(frames, frames_alive);
  };
  const auto load = [this](const StageConfig& stage) {
    const auto& model = models_.at(stage.model);
    return LoadedModel{model.first, [&model](const ModelPlacement&) {
                         return std::make_unique<ScriptedModel>(model.second);
                       }};
  };
  RunDependencies dependencies{find, open, load};
  dependencies.make_tracker = make_tracker;
  return dependencies;
}

void World::play(const std::string& yaml, int sources) {
  results.clear();
  events.clear();
  sights_.clear();
  framejet::Run run(configure(yaml, sources), parts());
  while (std::optional<Record> record = run.next_record()) {
    if (const auto* frame = std::get_if<FrameResult>(&*record)) {
      results.push_back(*frame);
    } else {
      events.push_back(std::get<Event>(*record));
    }
  }
  summary = run.finish();
  EXPECT_EQ(frames_alive, 0);
}

std::vector<Sight> World::sights(const std::string& model) {
  const std::scoped_lock lock(mutex_);
  std::vector<Sight> sorted = sights_[model];
  std::ranges::stable_sort(sorted, {},
                           [](const Sight& s) { return std::tuple(s.frame, s.x, s.y); });
  return sorted;
}

std::vector<int> World::frames_seen(const std::string& model) {
  std::vector<int> numbers;
  std::ranges::transform(sights(model), std::back_inserter(numbers), &Sight::frame);
  return numbers;
}

}  // namespace framejet::test
