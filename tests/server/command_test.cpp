// The real command as a service, from end to end.

#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>

#include "cli/color_model.hpp"
#include "model/loopback_server.hpp"
#include "power/fake_jetson.hpp"
#include "server/client.hpp"
#include "support/clips.hpp"
#include "support/servers.hpp"

namespace framejet::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

class Serving : public testing::Test {
 protected:
  Serving() {
    folder.write("color.onnx", color_model());
    const auto red = [](Size, int, int, int) { return Rgb{250, 20, 20}; };
    write_clip(folder / "red.mp4",
               {.size = {320, 240}, .frames = 25, .paint = red, .encoder_options = "bf=0"});
  }

  static Words command(const Words& options) {
    Words words = {program("framejet"), "run",   "--model",  "color.onnx",
                   "--track",           "--out", "out.jsonl"};
    words.insert(words.end(), options.begin(), options.end());
    return words;
  }

  void start(const Words& words) {
    constexpr std::string_view kNews = "serving at http://127.0.0.1:";
    run.emplace(folder.path(), words);
    eventually([&] { return run->err().find(kNews) != std::string::npos || run->has_ended(); });
    const std::string log = run->err();
    ASSERT_THAT(log, HasSubstr(kNews));
    port = std::stoi(log.substr(log.find(kNews) + kNews.size()));
  }

  Outcome stop() {
    run->signal(SIGTERM);
    return run->wait();
  }

  /// The source's entry in GET /sources, or null.
  json source(const std::string& name) const {
    for (const json& entry : json::parse(fetch(port, "GET /sources").body)) {
      if (entry.at("name") == name) {
        return entry;
      }
    }
    return {};
  }

  void expect_a_red_picture_of(const std::string& name) const {
    Reply reply;
    ASSERT_TRUE(eventually([&] {
      reply = fetch(port, "GET /frame?width=160&source=" + name);
      return reply.status == 200;
    }));
    const RgbImage image = ffmpeg_rgb(folder.write("frame.jpg", reply.body));
    ASSERT_EQ(image.size, (Size{160, 120}));
    EXPECT_THAT(image.at(10, 110),
                testing::ElementsAre(testing::Gt(230), testing::Lt(60), testing::Lt(60)));
  }

  std::string read(const std::string& name) const { return read_file(folder / name, 1 << 28); }

  ScratchFolder folder;
  std::optional<Process> run;
  int port = 0;
};

TEST_F(Serving, StartsEmptyTakesSourcesAndStopsWhileClientsHang) {
  ASSERT_NO_FATAL_FAILURE(start(command({"--listen", "0", "--set", "server.folders=."})));
  const std::string body = R"({"name": "gate", "uri": "red.mp4", "realtime": true, "loop": true,
                               "rules": [{"name": "all", "zone": [[0, 0], [1, 0], [1, 1], [0, 1]]}]})";
  EXPECT_EQ(post_source(port, R"({"uri": "red.mp4", "rules": [{"name": "empty"}]})").status, 400);
  ASSERT_EQ(post_source(port, body).status, 201);
  EXPECT_EQ(post_source(port, body).status, 409);
  expect_a_red_picture_of("gate");
  EXPECT_TRUE(eventually([&] { return source("gate")["rules"][0]["in"] == 1; }));
  EXPECT_THAT(fetch(port, "GET /status").body, HasSubstr(R"("type":"entered")"));
  EXPECT_THAT(fetch(port, "GET /metrics").body,
              HasSubstr(R"(framejet_source_up{source="gate"} 1)"));

  EXPECT_EQ(fetch(port, "DELETE /sources/gate").status, 200);
  EXPECT_THAT(fetch(port, "GET /metrics").body, Not(HasSubstr("gate")));
  EXPECT_EQ(post_source(port, body).status, 201);

  const Client silent(port);
  const Client viewer(port);
  viewer.send(request_text("GET /frame?source=gate") + "GET /hea");
  EXPECT_EQ(stop().status, 128 + SIGTERM);
  EXPECT_THAT(read("out.jsonl"), testing::EndsWith("}\n"));
}

TEST_F(Serving, RefusesAWrongServerBeforeItLooksAtTheModel) {
  folder.write("color.onnx", "no model");
  const Listener taken = listen_on("0", false);
  const auto outcome = [&](const Words& options) {
    const Outcome ended = Process(folder.path(), command(options)).wait();
    return std::pair(ended.status, ended.err);
  };
  using testing::Pair;
  EXPECT_THAT(outcome({"--listen", std::to_string(taken.port)}),
              Pair(1, HasSubstr(fmt::format("127.0.0.1:{}: Address already in use", taken.port))));
  EXPECT_THAT(outcome({"--listen", "0.0.0.0:0"}), Pair(2, HasSubstr("FRAMEJET_TOKEN")));
  EXPECT_THAT(outcome({"--listen", "0", "--set", "server.token=hunter2"}),
              Pair(2, testing::AllOf(HasSubstr("16 or more"), Not(HasSubstr("hunter2")))));
  EXPECT_THAT(outcome({"red.mp4", "--max-watts", "-5"}), Pair(2, HasSubstr("watts must be")));
}

TEST_F(Serving, ShowsNoCredentialAnywhere) {
  LoopbackServer camera([](const std::string&) { return "HTTP/1.1 403 Forbidden\r\n\r\n"; });
  Words words = command({"--listen", "0", "--verbose", "--stats", "stats.json"});
  words.insert(words.begin(), {find_program("env"), "FRAMEJET_TOKEN=sesame-sesame-sesame"});
  ASSERT_NO_FATAL_FAILURE(start(words));
  EXPECT_EQ(fetch(port, "GET /metrics").status, 401);

  const std::string headers =
      "Authorization: Bearer sesame-sesame-sesame\r\nContent-Type: application/json\r\n";
  const std::string host = camera.url().substr(std::strlen("http://"));
  std::string shown;
  for (const std::string& keys :
       Words{fmt::format(R"("uri": "http://admin:sesame@{}/a?token=sesame")", host),
             fmt::format(R"("uri": "http://{}/b", "user": "admin", "password": "sesame")", host)}) {
    for (const int status : {201, 409}) {
      const std::string body = "{" + keys + R"(, "live": true})";
      const Reply reply = send_raw(port, request_text("POST /sources", headers, body));
      EXPECT_EQ(reply.status, status) << reply.body;
      shown += reply.body;
    }
  }
  EXPECT_TRUE(eventually(
      [&] { return json::parse(fetch(port, "GET /status", headers).body)["events"].size() >= 2; }));
  for (const char* line : {"GET /", "GET /status", "GET /sources", "GET /metrics"}) {
    shown += fetch(port, line, headers).body;
  }
  shown += stop().err;
  shown += read("out.jsonl") + read("stats.json");
  EXPECT_THAT(shown, testing::AllOf(HasSubstr("403"), Not(HasSubstr("sesame"))));
}

TEST_F(Serving, LetsNoCameraLeadToALocalFile) {
  const std::string local = "file://" + write_clip(folder / "private.ts");
  const LoopbackServer camera([&](const std::string& request) {
    if (request.starts_with("GET /moved")) {
      return "HTTP/1.1 302 Found\r\nLocation: " + local + "\r\n\r\n";
    }
    return "HTTP/1.1 200 OK\r\nContent-Type: application/vnd.apple.mpegurl\r\n\r\n" +
           (request.starts_with("GET /joined")
                ? "ffconcat version 1.0\nfile " + local + "\n"
                : "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n" + local + "\n#EXT-X-ENDLIST\n");
  });
  ASSERT_NO_FATAL_FAILURE(start(command({"--listen", "0"})));
  for (const std::string name : {"moved.ts", "joined.ffconcat", "list.m3u8"}) {
    const json asked = {{"name", name}, {"uri", camera.url() + "/" + name}};
    ASSERT_EQ(post_source(port, asked.dump()).status, 201);
    EXPECT_TRUE(eventually([&] { return source(name).contains("error"); })) << name;
    EXPECT_EQ(source(name)["frames"], 0) << name;
  }
}

TEST_F(Serving, SlowsAJetsonsCamerasWhileItIsOverItsLimit) {
  const FakeJetson jetson;
  jetson.set_rail(1, 1, "VDD_IN", 60);
  folder.write("pipeline.yaml", R"(
server: {listen: 0}
limits: {watts: 10}
sources: [{name: gate, uri: red.mp4, realtime: true, loop: true}])");
  ASSERT_NO_FATAL_FAILURE(start(command({"pipeline.yaml", "--stats", "stats.json"})));
  EXPECT_TRUE(eventually([&] { return source("gate")["skipped_frames"] > 25; }));
  EXPECT_THAT(fetch(port, "GET /metrics").body, HasSubstr(R"(power_watts{device="jetson"} 60)"));

  jetson.set_rail(1, 1, "VDD_IN", 1);
  EXPECT_TRUE(
      eventually([&] { return json::parse(fetch(port, "GET /status").body)["level"] == 1; }));
  stop();
  const json stats = json::parse(read("stats.json"));
  const double watts = stats.at("mean_watts");
  EXPECT_THAT(watts, testing::AllOf(testing::Gt(1), testing::Lt(60)));
  EXPECT_DOUBLE_EQ(stats.at("frames_per_joule"), stats.at("fps").get<double>() / watts);
}

TEST_F(Serving, RefusesALimitWithoutASensorAndWarnsOfOneForFiles) {
  const FakeJetson jetson;
  jetson.set_zone(0, "cpu-thermal", "50000");
  const Outcome blind = Process(folder.path(), command({"red.mp4", "--max-watts", "10"})).wait();
  EXPECT_EQ(blind.status, 1);
  EXPECT_THAT(blind.err, HasSubstr("a limit of 10 W needs a sensor"));

  const Outcome hot = Process(folder.path(), command({"red.mp4", "--max-celsius", "40"})).wait();
  EXPECT_EQ(hot.status, 0);
  EXPECT_THAT(hot.err, HasSubstr("files run at full speed"));
  EXPECT_EQ(std::ranges::count(read("out.jsonl"), '\n'), 25);
}

TEST_F(Serving, ReportsAJetsonsPowerInDoctorAndBench) {
  const FakeJetson jetson;
  jetson.set_rail(1, 1, "VDD_IN", 12.5);
  jetson.write("var/lib/nvpmodel/status", "pmode:0001");
  jetson.write("etc/nvpmodel.conf", "< POWER_MODEL ID=1 NAME=25W >\n");
  EXPECT_THAT(Process(folder.path(), {program("framejet"), "doctor"}).wait().out,
              testing::AllOf(HasSubstr("25W (mode 1)"), HasSubstr("12.5 W")));

  const Words bench = {program("framejet"), "bench", "color.onnx", "--seconds", "1", "--json"};
  const json result = json::parse(Process(folder.path(), bench).wait().out);
  const double watts = result.at("mean_watts");
  EXPECT_NEAR(watts, 12.5, 2.5);
  EXPECT_DOUBLE_EQ(result.at("frames_per_joule"),
                   result.at("items_per_second").get<double>() / watts);
}

using ServingGpu = Serving;

TEST_F(ServingGpu, ShowsFramesThatLieOnTheGpuAndItsReadings) {
  REQUIRE_GPU();
  folder.write("pipeline.yaml",
               "sources: [{name: gate, uri: red.mp4, realtime: true, loop: true}]");
  ASSERT_NO_FATAL_FAILURE(
      start(command({"pipeline.yaml", "--listen", "0", "--device", "cuda", "--tune", "off"})));
  expect_a_red_picture_of("gate");
  EXPECT_THAT(fetch(port, "GET /metrics").body, HasSubstr("\nframejet_device_power_watts{"));
  EXPECT_EQ(fetch(port, "DELETE /sources/gate").status, 200);
  EXPECT_EQ(stop().status, 128 + SIGTERM);
}

}  // namespace
}  // namespace framejet::test
