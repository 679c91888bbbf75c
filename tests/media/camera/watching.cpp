#include "media/camera/watching.hpp"

#include <algorithm>
#include <cmath>

#include "sinks/event_words.hpp"

namespace framejet::test {
namespace {

/// A fake detector that returns one fixed box, and encodes the test card's number in its score.
class CardReader : public StageModel {
 public:
  explicit CardReader(const std::atomic<int>& delay_ms) : delay_ms_(delay_ms) {}

  BatchResult infer(int /*slot*/, std::span<const InferenceRequest> requests) override {
    std::this_thread::sleep_for(std::chrono::milliseconds(delay_ms_));
    const int card = card_number(to_rgb(requests[0].region.picture));
    return {{{{Detection{{10, 10, 40, 40}, 0.7F + static_cast<float>(card) / 1000}}}}};
  }
  int slots() const override { return 1; }
  int max_batch() const override { return 1; }

 private:
  const std::atomic<int>& delay_ms_;
};

}  // namespace

Watching::Watching() {
  config.stages = {{.model = "cards", .track = true, .engine = {.device = {Device::Kind::kCpu}}}};
}

Watching::~Watching() {
  if (run) {
    run->stop();
  }
}

std::string Watching::clip(Size size, const std::string& options) {
  return write_clip(folder / fmt::format("{}.mp4", ++clips_),
                    {.size = size, .frames = kCards, .encoder_options = options, .rate = {30, 1}});
}

SourceConfig Watching::camera(const std::string& name, const std::string& url) {
  return {.uri = url, .name = name, .timeout_seconds = 60};
}

void Watching::start() {
  const auto open = [this](const MediaSource& media, ReadOptions options) {
    options.on_down = [this, tell = options.on_down](const std::string& cause) {
      refusals += cause == "Connection refused" ? 1 : 0;
      tell(cause);
    };
    return open_reader(media, options);
  };
  const auto load = [this](const StageConfig&) {
    return LoadedModel{
        {.task = {.detects = true}, .input = {64, 48}, .fit = Fit::kStretch, .labels = {"card"}},
        [this](auto&) { return std::make_unique<CardReader>(model_ms); }};
  };
  run.emplace(config, RunDependencies{find_sources, open, load});
  listener_ = std::jthread([this] {
    while (const std::optional<Record> record = run->next_record()) {
      note(*record);
    }
  });
}

void Watching::note(const Record& record) {
  const std::scoped_lock lock(mutex_);
  std::vector<Seen>& all = seen_[std::visit([](auto& one) { return one.source; }, record)];
  all.reserve(1 << 14);  // Reserved up front, so that tests of heap growth see none here.
  if (const auto* event = std::get_if<Event>(&record)) {
    all.push_back({event->type, event->frame, event->time});
    return;
  }
  const auto& result = std::get<FrameResult>(record);
  const Object& card = result.objects.at(0);
  all.push_back({std::nullopt, result.frame, result.time, result.width,
                 static_cast<int>(std::lround((card.score - 0.7F) * 1000)), card.track.value_or(0),
                 !result.timestamp.empty(), stopwatch_.seconds()});
}

Summary Watching::stop() {
  run->stop();
  return finish();
}

Summary Watching::finish() {
  listener_.join();
  return run->finish();
}

std::vector<Seen> Watching::seen(const std::string& source) {
  const std::scoped_lock lock(mutex_);
  return seen_[source];
}

bool Watching::sees_frames(const std::string& source, int count) {
  const auto frames = [&] {
    return std::ranges::count(seen(source), false, [](auto& one) { return one.event.has_value(); });
  };
  const std::int64_t goal = frames() + count;
  return eventually([&] { return frames() >= goal; });
}

bool Watching::sees_event(const std::string& source, Event::Type type, int times) {
  return eventually(
      [&] { return std::ranges::count(seen(source), std::optional(type), &Seen::event) >= times; });
}

std::string Watching::story(const std::string& source) {
  std::string text;
  int width = 0;
  for (const Seen& one : seen(source)) {
    if (one.event) {
      text += fmt::format(" {}", kEventTypeWords[static_cast<int>(*one.event)]);
    } else if (one.width != width) {
      text += fmt::format(" {}", one.width);
    }
    width = one.width;
  }
  return text.erase(0, 1);
}

void Watching::expect_unbroken(const std::string& source) {
  const std::vector<Seen> all = seen(source);
  ASSERT_GT(all.size(), 1) << source;
  for (int i = 0; i < std::ssize(all); ++i) {
    SCOPED_TRACE(fmt::format("record {} of {}", i, source));
    ASSERT_FALSE(all[i].event);
    ASSERT_EQ(all[i].frame, i);
    ASSERT_EQ(all[i].card, (all[0].card + i) % kCards);
    ASSERT_EQ(all[i].track, 1);
    // FFmpeg gives a stream's first frame no timestamp.
    ASSERT_NEAR(all[i].time, i > 1 ? all[i - 1].time + 1 / 30.0 : 0, i == 1 ? 60 : 0.02);
  }
}

SourceStatus Watching::status_of(const std::string& source) const {
  const std::vector<SourceStatus> all = run->status().sources;
  return all.at(std::ranges::find(all, source, [](auto& one) { return one.summary.name; }) -
                all.begin());
}

}  // namespace framejet::test
