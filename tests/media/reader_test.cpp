#include "support/clips.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

TEST(ReaderTest, GivesEveryFrameInOrder) {
  const ScratchFolder folder;
  for (const char* name : {"a.mp4", "a.mkv", "a.avi", "a.ts", "a.h264"}) {
    const std::vector<Frame> frames = read_all(write_clip(folder / name, {.rate = {30, 1}}));
    ASSERT_EQ(frames.size(), 10) << name;
    for (int i = 0; i < 10; ++i) {
      EXPECT_EQ(frames[i].index, i) << name;
      EXPECT_NEAR(frames[i].time, i / 30.0, 1e-3) << name;
      EXPECT_EQ(card_number(to_rgb(frames[i].picture)), i) << name;
    }
  }
}

TEST(ReaderTest, ReadsImages) {
  const ScratchFolder folder;
  for (const char* name : {"a.jpg", "a.png"}) {
    const std::vector<Frame> frames = read_all(write_image(folder / name, {.first_number = 77}));
    ASSERT_EQ(frames.size(), 1) << name;
    EXPECT_EQ(card_number(to_rgb(frames[0].picture)), 77) << name;
  }
}

}  // namespace
}  // namespace framejet::test
