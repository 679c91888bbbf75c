// Tests of telling HTTP cameras from HTTP files, and of looping files.

#include "base/io/files.hpp"
#include "media/camera/watching.hpp"
#include "model/loopback_server.hpp"

namespace framejet::test {
namespace {

using Http = Watching;
using Type = Event::Type;

TEST_F(Http, MotionJpegIsACameraThatIsOpenedAgainWhenItEnds) {
  std::string reply =
      "HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=cut\r\n\r\n";
  for (int card = 0; card < 5; ++card) {
    const std::string jpeg =
        read_file(write_image(folder / "a.jpg", {.first_number = card}), 1 << 20);
    reply += fmt::format("--cut\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n{}\r\n",
                         jpeg.size(), jpeg);
  }
  const LoopbackServer server([&](const std::string& request) {
    return request.find("Basic bWU6YS9i") != request.npos  // "me:a/b"
               ? reply
               : "HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=\"x\"\r\n\r\n";
  });
  config.sources = {
      {.uri = server.url() + "/stream", .name = "a", .user = "me", .password = "a/b"}};
  start();
  ASSERT_TRUE(sees_event("a", Type::kDown, 3));
  EXPECT_TRUE(status_of("a").is_live);
  stop();
  EXPECT_THAT(story("a"), testing::HasSubstr("down up 320 down"));
  const std::vector<Seen> all = seen("a");
  EXPECT_TRUE(std::ranges::is_sorted(all, {}, &Seen::time));
  const auto last_down =
      std::ranges::find(all.rbegin(), all.rend(), std::optional(Type::kDown), &Seen::event);
  EXPECT_EQ(last_down[1].card, 4);
}

TEST_F(Http, APlainFileEndsAndDropsNothingWithOrWithoutItsLength) {
  model_ms = 5;
  for (const char* name : {"a.mkv", "b.ts"}) {
    const std::string video = read_file(
        write_clip(folder / name, {.size = {160, 120}, .frames = 40, .rate = {30, 1}}), 1 << 24);
    const LoopbackServer server([&](const std::string& request) {
      const bool tells = request.starts_with("GET /download");
      return fmt::format("HTTP/1.0 200 OK\r\n{}\r\n{}",
                         tells ? fmt::format("Content-Length: {}\r\n", video.size()) : "", video);
    });
    const std::string sized = fmt::format("sized {}", name);
    config.sources = {{server.url() + "/download.cgi", sized}, {server.url() + "/" + name, name}};
    start();
    const Summary summary = finish();
    EXPECT_EQ(summary.frames, 80);
    EXPECT_EQ(summary.failed_sources(), 0);
    expect_unbroken(sized);
    expect_unbroken(name);
    EXPECT_FALSE(seen(name).at(0).has_timestamp);
  }
}

TEST_F(Http, OneThatRefusesIsACameraOnlyIfItIsNamedOrSaidToBe) {
  const std::string url = fmt::format("http://127.0.0.1:{}/", free_port());
  config.sources = {{url + "a.mp4", "file"},
                    {url + "video.mjpg?x=1", "named"},
                    {.uri = url, .name = "said", .live = true},
                    {.uri = "rtsp" + url.substr(4), .name = "recording", .live = false}};
  start();
  EXPECT_TRUE(sees_event("named", Type::kDown));
  EXPECT_TRUE(sees_event("said", Type::kDown));
  for (const char* name : {"file", "recording"}) {
    EXPECT_TRUE(eventually([&] { return status_of(name).state == SourceStatus::State::kFailed; }));
  }
}

using Looping = Watching;

TEST_F(Looping, FramesAndTimesCountOnInEveryContainer) {
  for (const char* name : {"a.mp4", "a.mkv", "a.ts", "a.h264", "a.avi"}) {
    const Clip with_b_frames{
        .size = {160, 120}, .frames = kCards, .encoder_options = "bf=2", .rate = {30, 1}};
    config.sources.push_back(
        {.uri = write_clip(folder / name, with_b_frames), .name = name, .loop = true});
  }
  config.max_frames = 3 * kCards + 1;
  start();
  EXPECT_EQ(finish().frames, 5 * (3 * kCards + 1));
  for (const SourceConfig& source : config.sources) {
    expect_unbroken(source.name);
  }
}

TEST_F(Looping, AFileThatCannotBeDecodedFailsAllTheSame) {
  const Clip ruined{.frames = 3, .ruined_packets = {0, 1, 2}};
  config.sources = {{.uri = write_clip(folder / "a.mp4", ruined), .loop = true}};
  start();
  EXPECT_THAT(finish().sources.at(0).error, testing::HasSubstr("none of its frames"));
}

}  // namespace
}  // namespace framejet::test
