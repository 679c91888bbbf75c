// The parts of a camera's reader that need no clock or socket.

#include "framejet/error.hpp"
#include "media/camera/camera_clock.hpp"
#include "media/camera/decoder_open_schedule.hpp"
#include "media/camera/packet_queue.hpp"
#include "support/clips.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

ReceivedPacket packet_at(int ms, bool is_key, int bytes = 1) {
  ReceivedPacket received{
      .packet = av::make_packet(),
      .arrival = std::chrono::steady_clock::time_point(std::chrono::milliseconds(ms))};
  av_new_packet(received.packet.get(), bytes);
  received.packet->flags = is_key ? AV_PKT_FLAG_KEY : 0;
  return received;
}

TEST(PacketQueue, ADecoderThatIsSecondsBehindGoesOnAtTheNextKeyframe) {
  PacketQueue queue;
  for (int frame = 0; frame <= 65; ++frame) {
    queue.add(packet_at(100 * frame, frame % 10 == 0));
    if (frame == 29) {
      EXPECT_EQ(queue.take()->dropped_before, 0);
    }
  }
  EXPECT_EQ(queue.take()->dropped_before, 59);
  EXPECT_EQ(queue.drop_packets(), 5);
  EXPECT_FALSE(queue.take());
}

TEST(PacketQueue, IsBoundedWithoutKeyframesAndKeepsTheFirstFailure) {
  PacketQueue queue;
  for (int frame = 0; frame < 10; ++frame) {
    queue.add({.failure = "first"});
    queue.add({.failure = "again"});
    queue.add(packet_at(0, false, PacketQueue::kMaxBytes / 2));
  }
  EXPECT_EQ(queue.take()->failure, "first");
  EXPECT_EQ(queue.take()->dropped_before, 9);
  EXPECT_TRUE(queue.is_empty());
}

TEST(CameraClock, FollowsTimestampsThatTheWallClockBearsOut) {
  CameraClock clock(3);
  EXPECT_EQ(clock.advance(500, 10), 0);
  EXPECT_NEAR(clock.advance(500.1, 10.5), 0.1, 1e-6);
  EXPECT_NEAR(clock.advance(9000, 10.5), 0.2, 1e-6);
  EXPECT_NEAR(clock.advance(500.3, 10.5), 0.3, 1e-6);
  EXPECT_NEAR(clock.advance(510.3, 20.5), 10.3, 1e-6);
  EXPECT_NEAR(clock.period(), 0.1, 0.02);
  clock.note_reconnection();
  EXPECT_NEAR(clock.advance(510.4, 80.5), 70.3, 1e-6);
  EXPECT_NEAR(clock.advance(std::nullopt, 81), 70.8, 1e-6);
}

TEST(DecoderOpenSchedule, OpensAtOnceUnlessACameraIsPlaying) {
  DecoderOpenSchedule schedule;
  const Instant now(std::chrono::hours(1));
  {
    const DecoderOpenSchedule::Slot first = schedule.reserve(now);
    EXPECT_EQ(schedule.reserve(now).time, now);
    EXPECT_TRUE(schedule.is_opening_burst());
  }
  const DecoderOpenSchedule::Token playing = schedule.begin_playing();
  for (int i = 0; i < 8; ++i) {
    const DecoderOpenSchedule::Slot slot = schedule.reserve(now);
    EXPECT_EQ(slot.time, now + i * DecoderOpenSchedule::kSpacing);
    EXPECT_FALSE(schedule.is_opening_burst());
  }
  EXPECT_EQ(schedule.reserve(now + std::chrono::hours(1)).time, now + std::chrono::hours(1));
}

TEST(NamedDecoder, IsUsedForItsOwnCodecAlone) {
  const ScratchFolder folder;
  const std::string path = write_clip(folder / "a.mp4");
  testing::internal::CaptureStderr();
  EXPECT_EQ(read_all(path, {.named_decoders = "hevc"}).size(), 10);
  EXPECT_EQ(read_all(path, {.named_decoders = "hevc, h264"}).size(), 10);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("[^\n]*decoding with h264\n"));
  EXPECT_THAT([] { check_named_decoders("h264,h264_none"); },
              fails_with<ConfigError>("'h264_none'"));
}

}  // namespace
}  // namespace framejet::test
