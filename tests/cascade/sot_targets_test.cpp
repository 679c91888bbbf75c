// When a single-object stage's targets start and end.

#include "framejet/error.hpp"
#include "world.hpp"

namespace framejet::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class Starting : public World {
 protected:
  /// A target moves right by one pixel per request, and is lost past x = 150.
  Starting() {
    add_model("target", "ostrack", [this](const Sight& sight) {
      const std::scoped_lock lock(mutex);
      Box& box = boxes[sight.request->target];
      if (sight.request->start) {
        started_in.push_back(sight.frame);
      }
      box = sight.request->start.value_or(Box{box.x1 + 1, box.y1, box.x2 + 1, box.y2});
      return InferenceResult{.objects = {{box, 0.9F}}, .is_lost = box.x1 > 150};
    });
  }

  std::mutex mutex;
  std::map<const SotState*, Box> boxes;
  std::vector<int> started_in;
};

TEST_F(Starting, FromABoxAtATimeOrFromTheFirstDetection) {
  const auto people = [](Sight sight) {
    return std::vector<Detection>(sight.frame >= 8 ? 1 : 0, {{70, 10, 90, 50}, 0.9F, 1});
  };
  add_detector("people", people, {"dog", "person"});
  play(R"(stages:
  - {name: target, start: [[10, 10, 20, 20], {box: [30, 10, 40, 20], at: 0.5s}, {class: person}]}
  - {name: people})");
  EXPECT_THAT(started_in, ElementsAre(0, 5, 8));
  EXPECT_THAT(results.at(4).objects, SizeIs(1));
  const std::vector<Object>& last = results.at(19).objects;
  ASSERT_THAT(last, SizeIs(4));
  EXPECT_EQ(last[0].box.x1, 29);
  EXPECT_EQ(last[1].box.x1, 44);
  EXPECT_EQ(last[2].box.x1, 81);
  EXPECT_EQ(last[2].track, 3);
  EXPECT_EQ(last[2].label, "person");
  EXPECT_EQ(last[2].state, TargetState::kTracked);
}

TEST_F(Starting, EachSourceHasItsOwnAndChildrenSkipALostOne) {
  add_reader("text", [](Sight) { return "seen"; });
  play(R"(stages: [{name: target, start: {box: [148, 10, 160, 20], source: camera1}},
                   {name: text, input: target}])",
       2);
  EXPECT_THAT(frames_seen("text"), ElementsAre(0, 1, 2));
  for (const FrameResult& frame : results) {
    ASSERT_THAT(frame.objects, SizeIs(frame.source == "camera1" ? 1 : 0));
    for (const Object& target : frame.objects) {
      EXPECT_EQ(target.state == TargetState::kLost, frame.frame > 2);
      EXPECT_EQ(target.attributes.at("text").text, "seen");
    }
  }
}

TEST_F(Starting, InLockstepTheCallerSetsATargetInTheFrameThatItHasJustSeen) {
  PipelineConfig config = configure("lockstep: true\nstages: [{name: target, end_events: true}]");
  config.stages[0].starts_later = true;
  framejet::Run run(config, parts());
  EXPECT_THAT(run.next().value().objects, IsEmpty());
  EXPECT_THAT(run.next().value().objects, IsEmpty());
  run.command_target({}, Box{10, 10, 20, 20});
  EXPECT_EQ(run.next().value().objects.at(0).box.x1, 11);
  run.command_target({}, Box{300, 10, 320, 20});  // Off the frame: ignored, with a warning.
  EXPECT_EQ(run.next().value().objects.at(0).box.x1, 12);
  run.command_target({}, Box{50, 10, 60, 20});
  EXPECT_EQ(run.next().value().objects.at(0).box.x1, 51);
  EXPECT_THAT(started_in, ElementsAre(1, 3));
  run.command_target({}, std::nullopt);
  EXPECT_THAT(run.next().value().objects, IsEmpty());
  EXPECT_EQ(std::get<Event>(run.next_record().value()).object.value().box.x1, 51);

  const Box box{1, 1, 9, 9};
  EXPECT_THAT([&] { run.command_target({}, Box{}); }, fails_with<ConfigError>("x2 > x1"));
  EXPECT_THAT([&] { run.command_target({.stage = "x"}, box); },
              fails_with<ConfigError>("no stage"));
  EXPECT_THAT([&] { run.command_target({.source = "x"}, box); },
              fails_with<ConfigError>("not 'x'"));
}

}  // namespace
}  // namespace framejet::test
