#include "server/sample_events.hpp"

#include <filesystem>

#include "base/io/files.hpp"
#include "server/fake_run.hpp"
#include "sinks/store/event_store.hpp"
#include "support/clips.hpp"

namespace framejet::test {

std::vector<Event> sample_events() {
  std::vector<Event> events;
  for (int i = 0; i < 70; ++i) {
    const auto name = [i](const std::string& even, const std::string& odd) {
      return i == 69 ? kAwkwardName : i % 2 == 0 ? even : odd;
    };
    const Object plate{.attributes = {{"number", {.text = name(fmt::format("AB-{} CD", i), "")}}}};
    events.push_back(
        {.id = fmt::format("e-{}", i),
         .source = name("gate", "yard"),
         .timestamp = fmt::format("2026-05-04T{:02}:{:02}:00.000Z", 8 + i / 60, i % 60),
         .type = Event::Type::kCrossed,
         .rule = name("in", "out"),
         .object = Object{
             .stage = "vehicles", .label = name("car", "truck"), .track = i, .children = {plate}}});
  }
  return events;
}

std::string write_sample_store(const ScratchFolder& folder) {
  store::EventWriter writer({.path = folder / "events.db"});
  std::vector<store::NewEvent> rows;
  std::ranges::transform(sample_events(), std::back_inserter(rows), row_for);

  const std::string stem = writer.folder() + "/clip";
  writer.begin_clip(stem + ".mp4", stem + ".json").get();
  write_clip(stem + ".mp4", {.size = {160, 120}, .frames = 8, .rate = {1, 1}});
  std::string frames;
  for (int second = 0; second < 8; second += 2) {
    frames += fmt::format(R"({}{{"time": {}, "objects": [{{"box": [0.{}, 0.5, 0.9, 1],
        "label": "<b>car</b>", "stage": "vehicles", "track": 12}}]}})",
                          second > 0 ? "," : "", second, second);
  }
  write_file_atomically(stem + ".json", fmt::format(R"({{"version": 1, "frames": [{}]}})", frames));
  writer.finish_clip(stem + ".mp4");
  rows[12].image = write_image(folder / "snapshot.jpg");
  rows[12].thumbnail = read_file(rows[12].image, 1 << 20);
  rows[12].clip = stem + ".mp4";
  rows[12].clip_time = 5;

  writer.add(std::move(rows)).get();
  return writer.path();
}

}  // namespace framejet::test
