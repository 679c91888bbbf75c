#include <thread>

#include "media/demux/timeline.hpp"
#include "media/field_cases.hpp"

namespace framejet::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

std::vector<double> times_of(const std::vector<Frame>& frames) {
  std::vector<double> times;
  times.reserve(frames.size());
  for (const Frame& frame : frames) {
    times.push_back(frame.time);
  }
  return times;
}

class FieldCaseTest : public testing::TestWithParam<FieldCase> {};

TEST_P(FieldCaseTest, GivesEveryFrameInOrderWithItsOwnSize) {
  const ScratchFolder folder;
  const std::string path = provide(GetParam(), folder);
  FRAMEJET_SKIP_UNLESS(!path.empty(), "this FFmpeg cannot encode it");
  for (const int threads : {1, 3}) {
    testing::internal::CaptureStderr();
    const std::vector<Frame> frames = read_all(path, {.software_threads = threads});
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");

    int index = 0;
    for (const Clip& part : GetParam().parts) {
      const bool is_cropped = GetParam().name.starts_with("cropped");
      for (int i = 0; i < part.frames; ++i, ++index) {
        SCOPED_TRACE(testing::Message() << "frame " << index << ", " << threads << " threads");
        ASSERT_LT(index, frames.size());
        Picture picture = frames[index].picture;
        EXPECT_EQ(picture.size, (is_cropped ? Size{312, 234} : part.size));
        EXPECT_EQ(std::exchange(picture.orientation, Orientation::kUpright), part.orientation);
        EXPECT_DOUBLE_EQ(picture.pixel_aspect, 1.0 * part.pixel_aspect[0] / part.pixel_aspect[1]);
        EXPECT_EQ(frames[index].index, index);
        EXPECT_NEAR(frames[index].time, index / 25.0, 1e-6);
        EXPECT_EQ(card_number(to_rgb(picture)), index);
      }
    }
    EXPECT_EQ(frames.size(), index);
  }
}

INSTANTIATE_TEST_SUITE_P(All, FieldCaseTest, testing::ValuesIn(field_cases()), field_case_name);

constexpr Size kSmall{96, 64};

TEST(TimeTest, FollowsAVariableRate) {
  const ScratchFolder folder;
  for (const char* name : {"a.mp4", "a.mkv", "a.ts"}) {
    const std::string path = write_clip(folder / name, {.size = kSmall,
                                                        .frames = 5,
                                                        .encoder_options = "bf=0",
                                                        .rate = {30, 1},
                                                        .times_ms = {0, 33, 66, 500, 533}});
    const std::vector<Frame> frames = read_all(path);
    EXPECT_THAT(times_of(frames), Pointwise(DoubleNear(1e-9), {0.0, 0.033, 0.066, 0.5, 0.533}))
        << name;
    EXPECT_EQ(frames.back().index, 4) << name;
  }
}

TEST(TimeTest, KeepsAFractionalRateWithAndWithoutTimestamps) {
  const ScratchFolder folder;
  for (const char* name : {"a.mp4", "a.avi", "a.ts", "a.h264"}) {
    const std::vector<Frame> frames =
        read_all(write_clip(folder / name, {.size = kSmall, .frames = 31, .rate = {30000, 1001}}));
    ASSERT_EQ(frames.size(), 31) << name;
    EXPECT_NEAR(frames.back().time, 1.001, 1e-6) << name;
    EXPECT_NEAR(frames.back().duration, 1.001 / 30, 1e-6) << name;
  }
}

TEST(TimeTest, NeverGoesBackWhateverTheTimestampsDo) {
  struct Row {
    const char* what;
    std::vector<std::optional<double>> stamps;
    std::vector<double> times;
  };
  const Row rows[] = {
      {"a late start", {50, 51, 52}, {0, 1, 2}},
      {"a pause", {0, 1, 7, 8}, {0, 1, 7, 8}},
      {"a repeat", {0, 1, 1, 2}, {0, 1, 1, 2}},
      {"a restart", {5, 6, 7, 5, 6}, {0, 1, 2, 3, 4}},
      {"a leap", {0, 1, 9000, 9001}, {0, 1, 2, 3}},
      {"one stray behind", {0, 1, -5, 3, 4}, {0, 1, 2, 3, 4}},
      {"one stray ahead", {0, 1, 9000, 3, 4}, {0, 1, 2, 3, 4}},
      {"some missing", {std::nullopt, 10, std::nullopt, 14}, {0, 1, 2, 5}},
  };
  for (const Row& row : rows) {
    Timeline timeline(/*period=*/1, /*longest_gap=*/10);
    std::vector<double> times;
    for (const std::optional<double>& stamp : row.stamps) {
      const Timeline::FrameTime position = timeline.advance(stamp, 0);
      EXPECT_EQ(position.index, times.size()) << row.what;
      times.push_back(position.time);
    }
    EXPECT_EQ(times, row.times) << row.what;
  }
}

TEST(TimeRangeTest, ReadsFromAndToWithTheIndexesOfTheWhole) {
  const ScratchFolder folder;
  for (const char* name : {"a.mp4", "a.mkv", "a.avi", "a.ts", "a.h264"}) {
    SCOPED_TRACE(name);
    const std::string path = write_clip(
        folder / name,
        {.size = kSmall, .frames = 150, .encoder_options = "g=20:x264-params=open-gop\\=1"});
    for (const int first : {3, 30, 79, 80, 147}) {
      const std::vector<Frame> frames =
          read_all(path, {.from_seconds = first / 25.0, .to_seconds = (first + 3) / 25.0});
      ASSERT_EQ(frames.size(), 3) << first;
      for (int i = 0; i < 3; ++i) {
        EXPECT_EQ(frames[i].index, first + i);
        EXPECT_NEAR(frames[i].time, (first + i) / 25.0, 1e-6);
        EXPECT_EQ(card_number(to_rgb(frames[i].picture)), first + i);
      }
    }
    EXPECT_THAT(read_all(path, {.from_seconds = 1e12}), testing::IsEmpty());
  }
}

TEST(TimeRangeTest, SeeksPastWhatItDoesNotNeed) {
  const ScratchFolder folder;
  const std::string path = write_clip(
      folder / "a.mp4",
      {.size = kSmall, .frames = 100, .encoder_options = "g=10", .ruined_packets = {25}});
  const auto reader = open_reader(find_sources(path)[0], {.from_seconds = 3});
  EXPECT_EQ(reader->expected_frames(), 25);
  testing::internal::CaptureStderr();
  EXPECT_EQ(reader->read()->index, 75);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "") << "the damage was decoded";
}

TEST(DamageTest, CostsOnlyItsOwnFrames) {
  const ScratchFolder folder;
  for (const char* name : {"a.mp4", "a.mkv", "a.ts"}) {
    for (const int threads : {1, 3}) {
      SCOPED_TRACE(testing::Message() << name << ", " << threads << " threads");
      const std::string path = write_clip(
          folder / name,
          {.frames = 30, .encoder_options = "g=10:bf=0:sc_threshold=0", .ruined_packets = {13}});
      testing::internal::CaptureStderr();
      const std::vector<Frame> frames = read_all(path, {.software_threads = threads});
      EXPECT_THAT(testing::internal::GetCapturedStderr(),
                  testing::StartsWith("warning: " + path + ": damaged data"));

      std::vector<int> sound;
      for (const Frame& frame : frames) {
        EXPECT_NEAR(frame.time, frame.index / 25.0, 1e-6);
        if (frame.index < 13 || frame.index >= 20) {
          sound.push_back(card_number(to_rgb(frame.picture)));
          EXPECT_EQ(sound.back(), frame.index);
        }
      }
      EXPECT_EQ(sound.size(), 23);
    }
  }
}

TEST(FrameTest, OutlivesItsReaderOnAnotherThread) {
  const ScratchFolder folder;
  std::vector<Frame> frames = read_all(write_clip(folder / "a.mp4", {.size = kSmall, .frames = 3}));
  std::vector<int> numbers;
  std::thread([&numbers, held = std::move(frames)] {
    for (const Frame& frame : held) {
      numbers.push_back(card_number(to_rgb(frame.picture)));
    }
  }).join();
  EXPECT_THAT(numbers, ElementsAre(0, 1, 2));
}

TEST(PacingTest, FramesArriveAtTheirTimesAndNoSooner) {
  const ScratchFolder folder;
  const Clip clip{.frames = 4, .encoder_options = "bf=0", .times_ms = {0, 20, 40, 150}};
  const std::vector<Frame> frames =
      read_all(write_clip(folder / "a.mp4", clip), {.realtime = true});
  ASSERT_EQ(frames.size(), 4);
  const std::chrono::duration<double> span = frames[3].arrival.value() - frames[1].arrival.value();
  EXPECT_NEAR(span.count(), 0.13, 1e-6);
  EXPECT_GE(std::chrono::steady_clock::now(), frames[3].arrival);
}

}  // namespace
}  // namespace framejet::test
