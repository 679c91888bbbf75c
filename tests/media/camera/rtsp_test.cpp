// Cameras behind a real RTSP server.

#include <csignal>
#include <filesystem>

#include "framejet/log.hpp"
#include "media/camera/rtp_relay.hpp"
#include "media/camera/watching.hpp"
#include "support/heap.hpp"

namespace framejet::test {
namespace {

using testing::HasSubstr;
using Type = Event::Type;

class Rtsp : public Watching {
 protected:
  void SetUp() override { REQUIRE_RTSP_SERVER(); }
};

TEST_F(Rtsp, OneCameraGoesSilentRefusesAndReturnsAtANewSizeWhileTheOtherKeepsItsRate) {
  const MediaMtx steady_server;
  const FfmpegPublisher steady(steady_server, "a", clip());
  std::optional<MediaMtx> server(std::in_place);
  std::optional<FfmpegPublisher> flaky(std::in_place, *server, "b", clip());
  const int port = server->port();
  config.sources = {camera("steady", steady_server.url("a")), {server->url("b"), "flaky"}};
  start();
  ASSERT_TRUE(sees_frames("flaky", 5));

  server->process().signal(SIGSTOP);
  ASSERT_TRUE(sees_event("flaky", Type::kDown));
  // The timeout must not flush out a half-received frame, which would restart the wait.
  const std::vector<Seen> before = seen("flaky");
  EXPECT_LT(before.end()[-2].arrival_seconds - before.end()[-3].arrival_seconds, 2.9);
  EXPECT_EQ(run->status().recent_events.at(0).reason, "no video came for 3 s");
  EXPECT_EQ(status_of("flaky").state, SourceStatus::State::kDown);
  flaky.reset();
  server.reset();
  ASSERT_TRUE(eventually([&] { return refusals >= 2; }));
  server.emplace(MediaMtx::Options{.port = port});
  flaky.emplace(*server, "b", clip({192, 128}));
  ASSERT_TRUE(sees_frames("flaky", 5));

  const Summary summary = stop();
  expect_unbroken("steady");
  EXPECT_EQ(story("flaky"), "160 down up 192");
  const std::vector<Seen> all = seen("flaky");
  const auto down = std::ranges::find(all, std::optional(Type::kDown), &Seen::event);
  EXPECT_EQ(down[2].frame, down[-1].frame + 1);
  EXPECT_GT(down[2].time, down[-1].time + 3);
  EXPECT_EQ(all.back().track, 2);
  EXPECT_TRUE(all.back().has_timestamp);
  EXPECT_EQ(summary.sources.at(1).reconnections, 1);
  EXPECT_EQ(summary.failed_sources(), 0);
}

TEST_F(Rtsp, BFramesAStrayTimestampAndAWrapLeaveOrderTimeAndTracksWhole) {
  const MediaMtx server;
  const FfmpegPublisher publisher(server, "a", clip({160, 120}, "g=10:bf=2:b_strategy=0"));
  constexpr std::uint32_t kSecond = 90'000;
  const RtpRelay relay(server.port(), [](std::uint32_t ticks, int frame) {
    return ticks - 2 * kSecond + (frame == 31 ? 3 * 3600 * kSecond : 0);
  });
  config.sources = {camera("a", fmt::format("rtsp://127.0.0.1:{}/a", relay.port()))};
  config.max_frames = 90;
  start();
  EXPECT_EQ(finish().frames, 90);
  expect_unbroken("a");
}

std::int64_t entries_of(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST_F(Rtsp, AFifthCameraComesAndGoesAHundredTimesAndTheOthersLoseNothing) {
  const MediaMtx server;
  const FfmpegPublisher four(server, "a", clip());
  const FfmpegPublisher fifth(server, "b", clip({160, 120}, "g=1"));
  for (const char* name : {"1", "2", "3", "4"}) {
    config.sources.push_back(camera(name, server.url("a")));
  }
  start();
  std::vector<std::array<std::int64_t, 3>> uses;
  for (int round = 0; round < 100; ++round) {
    run->add_source(camera("fifth", server.url("b")), {});
    ASSERT_TRUE(round % 2 == 1 || sees_frames("fifth", 1));
    ASSERT_TRUE(run->remove_source("fifth"));
    if (round == 20 || round == 98) {
      ASSERT_TRUE(sees_frames("4", 10));
      uses.push_back({static_cast<std::int64_t>(heap_bytes()), entries_of("/proc/self/fd"),
                      entries_of("/proc/self/task")});
    }
  }
  stop();
  EXPECT_LT(uses[1][0] - uses[0][0], 1 << 20);
  EXPECT_EQ(uses[1][1], uses[0][1]);
  EXPECT_LE(uses[1][2], uses[0][2] + 1);
  for (const char* name : {"1", "2", "3", "4"}) {
    expect_unbroken(name);
  }
}

TEST_F(Rtsp, ASlowModelDropsFramesAndCountsThemWhileTheDelayStaysBounded) {
  const MediaMtx server;
  const FfmpegPublisher publisher(server, "a", clip());
  config.sources = {camera("a", server.url("a"))};
  config.max_frames = 120;
  model_ms = 100;
  start();
  const Summary summary = finish();
  EXPECT_EQ(summary.frames + summary.sources.at(0).dropped_frames, 120);
  // Without drops, the last frame would come out 8 s late.
  EXPECT_LT(summary.frames, 60);
  EXPECT_LT(summary.p99_latency_ms, 3000);
  const std::vector<Seen> all = seen("a");
  EXPECT_EQ(all.back().frame, 119);
  for (const Seen& one : all) {
    EXPECT_EQ(one.card, (all[0].card + one.frame) % kCards);
  }
}

TEST_F(Rtsp, OverloadedCamerasTakeTurnsWithOneFrameEach) {
  const MediaMtx server;
  const FfmpegPublisher publisher(server, "a", clip());
  for (const char* name : {"1", "2", "3", "4", "5", "6"}) {
    config.sources.push_back(camera(name, server.url("a")));
  }
  model_ms = 50;
  start();
  const auto has_dropped = [](const SourceStatus& one) { return one.summary.dropped_frames > 0; };
  ASSERT_TRUE(eventually([&] { return std::ranges::all_of(run->status().sources, has_dropped); }));
  ASSERT_TRUE(sees_frames("1", 4));
  const Status before = run->status();
  ASSERT_TRUE(sees_frames("1", 4));
  run->stop();
  const Status stopped = run->status();
  // Frames in flight add latency and delay the stop, so there must be few.
  EXPECT_LE(finish().frames - stopped.stages.at(0).items, 8);
  for (std::size_t i = 0; i < 6; ++i) {
    EXPECT_GE(stopped.sources[i].summary.frames - before.sources[i].summary.frames, 2) << i;
  }
}

TEST_F(Rtsp, AShortStallDropsNothing) {
  const MediaMtx server;
  const FfmpegPublisher publisher(server, "a", clip());
  config.sources = {camera("a", server.url("a"))};
  start();
  ASSERT_TRUE(sees_frames("a", 5));
  run->visit_next_frame("a", std::chrono::minutes(1), [](auto&, auto&) {
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  });
  ASSERT_TRUE(sees_frames("a", 20));
  stop();
  expect_unbroken("a");
}

TEST_F(Rtsp, ACameraThatIsDownFromTheStartComesUpAndKeepsItsDecoderWhenItReturns) {
  const MediaMtx server;
  const std::string video = clip({160, 120}, "g=10:bf=2:b_strategy=0");
  config.sources = {camera("a", server.url("a"))};
  set_log_level(LogLevel::kDebug);
  testing::internal::CaptureStderr();
  start();
  for (int outage = 1; outage <= 2; ++outage) {
    EXPECT_TRUE(sees_event("a", Type::kDown, outage));
    const FfmpegPublisher publisher(server, "a", video);
    EXPECT_TRUE(sees_frames("a", 15));
  }
  EXPECT_TRUE(sees_event("a", Type::kDown, 3));
  EXPECT_EQ(stop().sources.at(0).reconnections, 1);
  const std::string log = testing::internal::GetCapturedStderr();
  set_log_level(LogLevel::kInfo);

  EXPECT_EQ(story("a"), "down up 160 down up 160 down");
  EXPECT_THAT(log, HasSubstr("opening a decoder"));
  EXPECT_EQ(log.find("opening a decoder"), log.rfind("opening a decoder"));
  // Frames buffered in the decoder before the outage must not appear after it.
  const std::vector<Seen> all = seen("a");
  for (std::size_t i = 1; i < all.size(); ++i) {
    if (all[i - 1].event == Type::kUp) {
      EXPECT_EQ(all[i + 1].card, (all[i].card + 1) % kCards);
      EXPECT_EQ(all[i + 2].card, (all[i].card + 2) % kCards);
    }
  }
}

TEST_F(Rtsp, OneThatNeverAnswersHoldsNoOtherUp) {
  MediaMtx hung;
  hung.process().signal(SIGSTOP);
  const MediaMtx server;
  const FfmpegPublisher publisher(server, "a", clip());
  config.sources = {camera("hung", hung.url("a")), camera("a", server.url("a")), {clip(), "paced"}};
  config.sources[0].timeout_seconds = 3600;
  for (SourceConfig& source : config.sources) {
    source.realtime = true;
  }
  start();
  EXPECT_TRUE(sees_frames("paced", 1));
  EXPECT_TRUE(sees_frames("a", 5));
  EXPECT_EQ(status_of("hung").state, SourceStatus::State::kOpening);
  EXPECT_EQ(stop().failed_sources(), 0);
}

TEST_F(Rtsp, TheSchemeMayBeInCapitals) {
  const MediaMtx server;
  const FfmpegPublisher publisher(server, "a", clip());
  config.sources = {camera("a", server.url("a").replace(0, 4, "RTSP"))};
  start();
  EXPECT_TRUE(sees_frames("a", 5));
}

TEST_F(Rtsp, UdpAndBothKindsOfLoginWork) {
  for (const bool digest : {false, true}) {
    MediaMtx server({.user = "admin", .password = "p@ss#1&x", .digest = digest});
    const FfmpegPublisher publisher(server, "a", clip());
    const std::string keys = digest ? "digest keys" : "keys";
    const std::string pasted = digest ? "digest pasted" : "pasted";
    config.sources = {camera(keys, server.url("a").insert(7, "other:wrong@")),
                      camera(pasted, server.url("a").insert(7, "admin:p@ss#1&x@"))};
    config.sources[0].user = "admin";
    config.sources[0].password = "p@ss#1&x";
    config.sources[0].transport = Transport::kUdp;
    config.max_frames = 10;
    start();
    EXPECT_EQ(finish().frames, 20);
    EXPECT_EQ(run->status().sources.at(1).uri, server.url("a"));
    EXPECT_THAT(server.process().out(), HasSubstr("with UDP"));
    expect_unbroken(keys);
    expect_unbroken(pasted);
  }
}

}  // namespace
}  // namespace framejet::test
