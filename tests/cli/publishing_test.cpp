// The real command, with a real MQTT broker and RTSP server.

#include <csignal>
#include <nlohmann/json.hpp>

#include "base/io/files.hpp"
#include "cli/color_model.hpp"
#include "support/clips.hpp"
#include "support/mosquitto.hpp"

namespace framejet::test {
namespace {

class Publishing : public testing::Test {
 protected:
  static constexpr int kFrames = 40;

  void SetUp() override {
    const std::string report = Process(".", {program("framejet"), "doctor"}).wait().out;
    FRAMEJET_REQUIRE(testing::Value(report, testing::ContainsRegex("ok +OpenVINO")), "no OpenVINO");
    folder.write("color.onnx", color_model());
    const auto green = [](Size, int, int, int) { return Rgb{20, 240, 20}; };
    write_clip(folder / "a.mp4", {.size = {160, 160}, .frames = kFrames, .paint = green});
  }

  Words command(std::string_view source_keys, std::string_view outputs) const {
    constexpr std::string_view kPipeline = R"(
sources: [{{name: gate/1, uri: a.mp4, {}}}]
stages: [{{model: color.onnx, track: true, device: cpu}}]
rules: [{{name: all, zone: [[0, 0], [1, 0], [1, 1], [0, 1]]}}]
outputs: [{}]
)";
    return {"env",
            "STATE_DIRECTORY=" + folder.path(),
            program("framejet"),
            "run",
            folder.write("p.yaml", fmt::format(kPipeline, source_keys, outputs)),
            "--stats",
            folder / "stats.json"};
  }

  static std::string keys_of(const OutputConfig& output) {
    return fmt::format("uri: '{}', user: {}, password: '{}'", output.uri, output.user,
                       output.password);
  }

  std::string read(std::string_view name) const { return read_file(folder / name, 1 << 24); }

  ScratchFolder folder;
};

TEST_F(Publishing, ABrokerGetsWhatAFileGets) {
  REQUIRE_MOSQUITTO();
  const Mosquitto broker;
  const OutputConfig secure = broker.tls_output();
  const std::string outputs = fmt::format(
      "all.jsonl, {{uri: events.jsonl, send: events}}, {{{}}}, {{{}, tls: {{ca: {}, certificate: "
      "{}, key: {}}}, topic: events, send: events, qos: 2, buffer: 1MiB}}",
      keys_of(broker.output()), keys_of(secure), secure.tls.ca, secure.tls.certificate,
      secure.tls.key);
  const Outcome outcome = Process(".", command("", outputs)).wait();
  ASSERT_EQ(outcome.status, 0) << outcome.err;

  const std::string events = read("events.jsonl");
  const int event_count = std::ranges::count(events, '\n');
  EXPECT_THAT(events, testing::StartsWith(R"({"kind":"event")"));
  std::map<std::string, std::string> by_topic;
  for (const std::string& message : broker.messages(kFrames + 2 * event_count)) {
    const std::size_t space = message.find(' ');
    by_topic[message.substr(0, space)] += message.substr(space + 1) + '\n';
  }
  EXPECT_EQ(by_topic["framejet/gate%2F1"], read("all.jsonl"));
  EXPECT_EQ(by_topic["events"], events);

  const nlohmann::json expected{
      {"name", secure.uri + "/events"}, {"sent", event_count}, {"lost", 0}};
  EXPECT_EQ(nlohmann::json::parse(read("stats.json"))["outputs"][1], expected);
  EXPECT_THAT(outcome.err + read("stats.json"), Not(testing::HasSubstr("s3cret")));
}

TEST_F(Publishing, AWrongPasswordFailsARunOfFiles) {
  REQUIRE_MOSQUITTO();
  const Mosquitto broker;
  const std::string url = broker.output().uri.insert(7, "camera:s3cret@");
  const Outcome outcome = Process(".", command("", "'" + url + "'")).wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::HasSubstr("the broker refuses the user and password"));
  EXPECT_THAT(outcome.err, Not(testing::HasSubstr("s3cret")));
}

TEST_F(Publishing, ACameraStreamsOnBesideAFrozenAndAnAbsentBroker) {
  REQUIRE_MOSQUITTO();
  REQUIRE_RTSP_SERVER();
  Mosquitto broker;
  const MediaMtx server;
  Process run(".",
              command("realtime: true, loop: true",
                      fmt::format("{{{}}}, 'kafka://127.0.0.1:{}', '{}'", keys_of(broker.output()),
                                  free_port(), server.url("{source}"))));
  ASSERT_FALSE(broker.messages(1).empty()) << run.err();
  broker.signal(SIGSTOP);

  ASSERT_TRUE(server.wait_for_publisher("gate_1")) << run.err();
  Daemon viewer({"ffmpeg", "-nostdin", "-rtsp_transport", "tcp", "-analyzeduration", "1", "-i",
                 server.url("gate_1"), "-frames:v", "1", folder / "seen.png"});
  ASSERT_EQ(viewer.wait().status, 0) << viewer.err();
  const RgbImage seen = to_rgb(read_all(folder / "seen.png").at(0).picture);
  const auto contrast = [&](int x, int y) {
    return difference({{1, 1}, {seen.at(x, y)}}, {{1, 1}, {seen.at(80, 80)}}).largest;
  };
  EXPECT_GT(contrast(40, 80), 40) << "the box's left edge";
  EXPECT_LT(contrast(60, 80), 10);

  run.signal(SIGTERM);
  EXPECT_EQ(run.wait().status, 143) << run.err();
  const nlohmann::json stats = nlohmann::json::parse(read("stats.json"));
  const int records = stats["frames"].get<int>() + stats["events"].get<int>();
  const nlohmann::json& mqtt = stats["outputs"][0];
  EXPECT_GT(mqtt["lost"], 0);
  EXPECT_EQ(mqtt["sent"].get<int>() + mqtt["lost"].get<int>() + mqtt.value("waiting", 0), records);
  EXPECT_EQ(stats["outputs"][1]["lost"], stats["frames"]) << "its events are in the spool";
}

}  // namespace
}  // namespace framejet::test
