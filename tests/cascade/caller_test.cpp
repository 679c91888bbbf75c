// Cascades with pushed frames, retained pixels and stops.

#include <latch>

#include "framejet/frames.hpp"
#include "support/servers.hpp"
#include "world.hpp"

namespace framejet::test {
namespace {

class Caller : public World {
 protected:
  /// Opens a run with one live, pushed source.
  framejet::Run& open_live(const std::string& yaml, std::chrono::milliseconds stop_grace = {}) {
    PipelineConfig config = configure(yaml, 0);
    config.sources = {{.name = "mine", .live = true, .pushed = true}};
    RunDependencies all = parts();
    all.stop_grace = stop_grace;
    return run.emplace(config, all);
  }
  void push(std::uint8_t number) {
    run->push({{{DataType::kUint8, {kWorld.height, kWorld.width, 3}}, &number, {0, 0, 0}}});
  }
  void wait_at_gate() {
    ++at_gate;
    gate.wait();
  }
  /// Fills `results`, `events` and `summary`.
  void stop_and_open_gate() {
    run->stop();
    gate.count_down();
    while (const std::optional<Record> record = run->next_record()) {
      if (const auto* frame = std::get_if<FrameResult>(&*record)) {
        results.push_back(*frame);
      } else {
        events.push_back(std::get<Event>(*record));
      }
    }
    summary = run->finish();
  }
  void stop_while_a_frame_waits_for_a_child(std::chrono::milliseconds stop_grace) {
    add_detector("cars", [](Sight) { return std::vector<Detection>{{{20, 20, 80, 80}, 0.9F}}; });
    add_reader("text", [&](Sight) {
      wait_at_gate();
      return "AB1";
    });
    open_live("stages: [{name: cars, track: true}, {name: text, input: cars}]", stop_grace);
    for (int slot = 0; slot < 2; ++slot) {
      push(slot);
      EXPECT_TRUE(eventually([&] { return at_gate == slot + 1; }));
    }
    push(2);
    EXPECT_TRUE(eventually([&] { return frames_seen("cars").size() == 3; }));
    stop_and_open_gate();
  }

  std::atomic<int> at_gate = 0;
  std::latch gate{1};
  std::optional<framejet::Run> run;
};

TEST_F(Caller, StoppingDropsNothingThatTheStagesGetToInTime) {
  stop_while_a_frame_waits_for_a_child(std::chrono::hours(1));
  EXPECT_EQ(results.size(), 3);
  EXPECT_EQ(summary.sources.at(0).dropped_frames, 0);
}

TEST_F(Caller, StoppingDropsALiveFrameThatWaitsForAChildAndStillEndsItsTrack) {
  stop_while_a_frame_waits_for_a_child({});
  EXPECT_THAT(frames_seen("text"), testing::ElementsAre(0, 1));
  EXPECT_EQ(results.size(), 2);
  EXPECT_EQ(summary.sources.at(0).dropped_frames, 1);
  ASSERT_EQ(events.size(), 1);
  EXPECT_EQ(events[0].object->attributes.at("text").text, "AB1");
}

TEST_F(Caller, StoppingEndsTheTracksWhoseAsyncWorkIsWithdrawn) {
  add_detector("cars", [](Sight sight) {
    std::vector<Detection> cars(sight.frame + 1);
    for (std::size_t i = 0; i < cars.size(); ++i) {
      cars[i] = {{30.0F * i, 20, 30.0F * i + 25, 80}, 0.9F};
    }
    return cars;
  });
  add_reader("text", [&](Sight) {
    wait_at_gate();
    return "AB1";
  });
  open_live("stages: [{name: cars, track: true}, {name: text, input: cars, async: true}]");
  std::size_t tracks = 0;
  for (int frame = 0; frame < 5; ++frame) {
    push(frame);
    const std::vector<Object> cars = run->next().value().objects;
    tracks = std::ranges::count_if(cars, [](const Object& car) { return car.track.has_value(); });
    EXPECT_TRUE(eventually([&] { return at_gate == std::min<int>(tracks, 2); }));
  }
  stop_and_open_gate();
  EXPECT_EQ(frames_seen("text").size(), 2);
  EXPECT_GE(tracks, 4);
  EXPECT_EQ(events.size(), tracks);
}

TEST_F(Caller, RecordsThatAreKeptGiveTheirFramesBackAndKeepTheirPixels) {
  frames = 120;
  add_detector("cars", [](Sight) { return std::vector<Detection>(); });
  for (const char* yaml : {"stages: [{name: cars}]", "lockstep: true\nstages: [{name: cars}]"}) {
    PipelineConfig config = configure(yaml);
    config.pixels = true;
    run.emplace(config, parts());
    results.clear();
    while (std::optional<FrameResult> result = run->next()) {
      results.push_back(*std::move(result));
      EXPECT_LE(frames_alive, config.lockstep ? 3 : 40);
    }
    EXPECT_EQ(frames_alive, 0);
    run.reset();
    ASSERT_EQ(results.size(), frames);
    for (const int frame : {0, 50, 119}) {
      const Tensor rgb = pixels_of(results[frame]);
      const auto pixel = rgb.values<std::uint8_t>().last(3);
      EXPECT_THAT(std::vector(pixel.begin(), pixel.end()), testing::ElementsAre(frame, 199, 99));
    }
  }
}

}  // namespace
}  // namespace framejet::test
