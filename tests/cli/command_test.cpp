// The real command, from end to end.

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "base/io/files.hpp"
#include "cli/color_model.hpp"
#include "framejet/npy.hpp"
#include "support/clips.hpp"
#include "support/process.hpp"

namespace framejet::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

/// Throws if a line is not JSON, and fails if the last is not whole.
std::vector<Json> parse_records(const std::string& text) {
  EXPECT_TRUE(text.empty() || text.back() == '\n');
  std::vector<Json> records;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    records.push_back(Json::parse(line));
  }
  return records;
}

/// Polls until `condition` holds. The time limit only turns a hang into a failure.
template <typename Condition>
bool eventually(Condition condition) {
  for (int i = 0; i < 6000 && !condition(); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return condition();
}

int brightness_of(int frame) { return 250 - 10 * (frame % 10); }

/// A clip of one colour, a little darker from frame to frame.
Clip plain_clip(int channel, int frames, int side = 160) {
  const auto paint = [channel](Size, int, int, int frame) {
    Rgb color{20, 20, 20};
    color[channel] = brightness_of(frame);
    return color;
  };
  return {.size = {side, side}, .frames = frames, .paint = paint};
}

class Command : public testing::Test {
 protected:
  Command() { folder.write("color.onnx", color_model()); }

  Outcome call(const Words& command) const { return Process(folder.path(), command).wait(); }
  Outcome framejet(const Words& words) const { return call(Words{program("framejet")} + words); }
  std::string read(const std::string& name) const { return read_file(folder / name, 1 << 28); }
  bool exists(const std::string& name) const { return std::filesystem::exists(folder / name); }

  ScratchFolder folder;
};

TEST_F(Command, PrintsItsHelpAndVersion) {
  EXPECT_THAT(framejet({"--version"}).out, testing::MatchesRegex("framejet [0-9.]+\n"));
  const Outcome help = framejet({"run", "--help"});
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.out, HasSubstr("--max-frames"));
}

TEST_F(Command, AFaultGetsOneLineAndItsStatusAndTouchesNothing) {
  write_clip(folder / "a.mp4");
  folder.write("bad.yaml", "sources: [a.mp4]\nstage: []\n");
  folder.write("kept.jsonl", "earlier");
  const Words run = {"run", "-q", "--out", "kept.jsonl", "--device", "reference"};
  const Words job = run + Words{"a.mp4", "--model", "color.onnx"};
  const std::tuple<Words, int, std::string> cases[] = {
      {{}, 2, "a command is needed"},
      {{"rnu"}, 2, "unknown command 'rnu'"},
      {{"calibrate"}, 2, "is required"},
      {{"bench"}, 2, "model is required"},
      {{"infer", "color.onnx", "--input", "x.npy", "--out", "o"}, 2, "NAME=FILE.npy"},
      {{"inspect", "a.mp4"}, 1, "a.mp4"},
      {{"completion", "csh"}, 2, "use bash, zsh or fish"},
      {{"check", "color.onnx", "--set", "preprocess.pad=999"}, 2, "pad must be from 0 to 255"},
      {{"check", "color.onnx", "--set", "max_objects=1"}, 2, "only keys of preprocess"},
      {{"eval", "color.onnx", ".", "--truth", ".", "--set", "max_objects=0"}, 2, "must be from 1"},
      {{"eval", "color.onnx", ".", "--truth", ".", "--set", "score=1"}, 2, "only max_objects"},
      {{"calibrate", "color.onnx", ".", "-o", "a.json", "--set", "preprocess.pad=999"}, 2, "255"},
      {run + Words{"a.mp4", "--format", "yolov8"}, 2, "has no model"},
      {run + Words{"--model", "color.onnx"}, 2, "there is no source"},
      {run + Words{"bad.yaml"}, 2, "bad.yaml, line 2: unknown key 'stage'"},
      {run + Words{"a.mp4", "--model", "none.onnx"}, 1, "none.onnx"},
      {run + Words{"new\nline.mp4", "--model", "color.onnx"}, 1, "line.mp4: No such file"},
      {job + Words{"--scor", "1"}, 2, "unknown flag '--scor'; did you mean '--score'?"},
      {job + Words{"--banana=1"}, 2, "unknown flag '--banana'; see --help"},
      {job + Words{"--conf", "0.4"}, 2, "for Ultralytics' conf, write --score"},
      {job + Words{"--max_det=9"}, 2, "write --set stages.detect.max_objects="},
      {job + Words{"imgsz=320"}, 2, "write --set stages.detect.preprocess.size="},
      {{"eval", "color.onnx", "--max-det", "9"}, 2, "write --set max_objects="},
      {{"bench", "color.onnx", "--device", "cpu,cpu"}, 2, "takes one device"},
      {job + Words{"--score", "50"}, 2, "score must be from 0 to 1"},
      {job + Words{"--max-frames", "0"}, 2, "1 or more"},
      {job + Words{"--classes", "purple"}, 2, "purple"},
      {job + Words{"--listen", "localhost"}, 2, "write PORT or HOST:PORT"},
      {job + Words{"--decode", "hardware"}, 2, "needs the stages to run on a GPU"},
      {job + Words{"--out", "./a.mp4"}, 2, "would overwrite the source"},
      {job + Words{"--stats", "color.onnx"}, 2, "would overwrite the model"},
  };
  for (const auto& [words, status, message] : cases) {
    const Outcome outcome = framejet(words);
    EXPECT_EQ(outcome.status, status) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
    EXPECT_EQ(outcome.out, "");
  }
  EXPECT_EQ(read("kept.jsonl"), "earlier");
}

TEST_F(Command, InspectShowsPortsAndFormat) {
  const Outcome outcome = framejet({"inspect", "color.onnx"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("images: float32 1x3x32x32"));
  EXPECT_THAT(outcome.out, HasSubstr("yolov8"));
}

/// The parameter is the device.
class OnDevice : public Command, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    if (on_gpu()) {
      REQUIRE_GPU();
    } else {
      static const std::string kReport = framejet({"doctor"}).out;
      ASSERT_THAT(kReport, HasSubstr("OpenVINO"));
      FRAMEJET_REQUIRE(testing::Value(kReport, testing::ContainsRegex("ok +OpenVINO")),
                       "no OpenVINO");
    }
  }

  static bool on_gpu() { return std::string_view(GetParam()) == "cuda"; }
  static Words device() { return {"--device", GetParam(), "--tune", "off"}; }
  static Words job(const Words& words) {
    return Words{program("framejet"), "run", "--model", "color.onnx"} + device() + words;
  }
  Outcome run(const Words& words) const { return call(job(words)); }
  /// Runs a shell script, in which "$@" is the `framejet run` command line.
  Outcome run_in_shell(const std::string& script, const Words& words) const {
    const std::string emulated = R"(set -- $FRAMEJET_TEST_EMULATOR "$@"; )" + script;
    return call(Words{"bash", "-c", emulated, "bash"} + job(words));
  }
};

INSTANTIATE_TEST_SUITE_P(Cpu, OnDevice, testing::Values("cpu"));
INSTANTIATE_TEST_SUITE_P(Gpu, OnDevice, testing::Values("cuda"));

TEST_P(OnDevice, TheMainJobWritesEveryOutput) {
  write_clip(folder / "a.mp4", plain_clip(1, 12));
  const Outcome outcome = run({"--track", "--out", "new/r.jsonl", "a.mp4", "--out", "new/r.txt",
                               "--out", "video/r.mp4", "--stats", "stats.json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("limited by"));
  EXPECT_EQ(outcome.out, "");

  const std::vector<Json> records = parse_records(read("new/r.jsonl"));
  ASSERT_EQ(records.size(), 12);
  EXPECT_EQ(records[5]["source"], "a.mp4");
  EXPECT_EQ(records[5]["time"], 0.2);
  const Json& object = records[5]["objects"].at(0);
  EXPECT_EQ(object["label"], "green");
  EXPECT_EQ(object["track"], 1);
  EXPECT_EQ(object["box"], Json({40, 40, 120, 120}));
  EXPECT_THAT(read("new/r.txt"), HasSubstr("\n6,1,40.00,40.00,80.00,80.00,0.7"));
  EXPECT_EQ(read_all(folder / "video/r.mp4").size(), 12);

  const Json stats = Json::parse(read("stats.json"));
  EXPECT_EQ(stats["frames"], 12);
  EXPECT_GT(stats["fps"], 0);
  EXPECT_GT(stats["seconds"], stats["startup_seconds"]);
  EXPECT_GT(stats["step_seconds"]["infer"], 0);
  EXPECT_EQ(stats["sources"][0]["hardware_decoding"], on_gpu());
}

TEST_P(OnDevice, SourcesInOneBatchGiveWhatEachGivesAlone) {
  const Words clips = {"0.mp4", "1.mp4", "2.mp4", "3.mp4"};
  for (int i = 0; i < 4; ++i) {
    write_clip(folder / clips[i], plain_clip(i % 3, 5 + 4 * i + i / 3, 160 + 32 * i));
  }
  const Outcome together = run(clips + Words{"--batch", "8", "--out", "{source}.jsonl"});
  ASSERT_EQ(together.status, 0) << together.err;
  for (int i = 0; i < 4; ++i) {
    const std::vector<Json> batched = parse_records(read(std::to_string(i) + ".jsonl"));
    std::vector<Json> alone = parse_records(run({clips[i], "--batch", "1"}).out);
    ASSERT_EQ(batched.size(), 5 + 4 * i + i / 3);
    ASSERT_EQ(alone.size(), batched.size());
    for (std::size_t frame = 0; frame < alone.size(); ++frame) {
      const Json& object = batched[frame]["objects"].at(0);
      Json& score_alone = alone[frame]["objects"].at(0)["score"];
      EXPECT_EQ(object["class"], i % 3);
      EXPECT_NEAR(object["score"], brightness_of(frame) / 255.0, 0.019);
      EXPECT_NEAR(object["score"], score_alone, 0.002);
      score_alone = object["score"];
      EXPECT_EQ(batched[frame], alone[frame]);
    }
  }
}

TEST_P(OnDevice, BadSourcesGetALineEachWhileTheRestFinish) {
  write_clip(folder / "good.mp4", plain_clip(0, 9));
  folder.write("empty.mp4", "");
  folder.write("text.mp4", "not a video");
  folder.write("cut.mp4", read("good.mp4").substr(0, 500));
  const Words bad = {"missing.mp4", "empty.mp4", "text.mp4", "cut.mp4"};
  const Outcome outcome = run(bad + Words{"good.mp4", "--quiet"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(parse_records(outcome.out).size(), 9);
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 4) << outcome.err;
  for (const std::string& name : bad) {
    EXPECT_THAT(outcome.err, HasSubstr("error: " + name));
  }
}

TEST_P(OnDevice, AFolderOfOddlyNamedImagesIsOneSource) {
  std::filesystem::create_directory(folder / "[2024]");
  write_image(folder / "[2024]/10 \"%d\".png", plain_clip(2, 1));
  write_image(folder / "[2024]/9\xff.jpg", plain_clip(0, 1));
  const Outcome outcome = run({"[2024]", "--out", "-", "--out", "drawn/{frame}{file}.jpg"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const std::vector<Json> records = parse_records(outcome.out);
  ASSERT_EQ(records.size(), 2);
  EXPECT_EQ(records[1]["file"], "./[2024]/10 \"%d\".png");
  EXPECT_EQ(records[1]["objects"].at(0)["label"], "blue");
  EXPECT_TRUE(exists("drawn/0000009\xff.jpg"));
  EXPECT_TRUE(exists("drawn/00000110___d.jpg"));
}

TEST_P(OnDevice, APipelineFileRunsFromAnotherFolder) {
  folder.write("job/p.yaml", R"(
sources: [{name: gate, uri: a.mp4, from: 0.2s, to: 400ms}]
stages:
  - {name: first, model: ../color.onnx, track: true}
  - {name: second, model: ../color.onnx, labels: names.txt}
outputs: ["{source}.jsonl"]
)");
  folder.write("job/names.txt", "rot\ngelb\nblau\n");
  write_clip(folder / "job/a.mp4", plain_clip(0, 20));
  const Outcome outcome =
      framejet(Words{"run", "job/p.yaml", "--set", "stages.second.score=0.72"} + device());
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const std::vector<Json> records = parse_records(read("job/gate.jsonl"));
  ASSERT_EQ(records.size(), 5);
  EXPECT_EQ(records[0]["frame"], 5);
  EXPECT_EQ(records[0]["objects"].at(1)["label"], "rot");
  EXPECT_EQ(records[4]["objects"].size(), 1);
}

TEST_P(OnDevice, ASignalCompletesTheOutputsThoughTheSourceHangs) {
  write_clip(folder / "a.mkv", plain_clip(0, 200));
  ASSERT_EQ(mkfifo((folder / "camera.mkv").c_str(), 0600), 0);
  for (const int signal : {SIGINT, SIGTERM}) {
    const std::string name = std::to_string(signal);
    const int camera = open((folder / "camera.mkv").c_str(), O_RDWR | O_CLOEXEC);
    fcntl(camera, F_SETPIPE_SZ, 1 << 20);
    const std::string clip = read("a.mkv");
    ASSERT_GT(write(camera, clip.data(), clip.size() * 9 / 10), 0);

    Process process(folder.path(), job({"camera.mkv", "-o", name + ".jsonl", "-o", name + ".mp4"}));
    ASSERT_TRUE(
        eventually([&] { return exists(name + ".jsonl") && !read(name + ".jsonl").empty(); }));
    process.signal(signal);
    ASSERT_TRUE(eventually([&] { return process.has_ended(); }));
    close(camera);
    const Outcome outcome = process.wait();
    EXPECT_EQ(outcome.status, 128 + signal);
    EXPECT_THAT(outcome.err, HasSubstr("interrupted"));
    EXPECT_EQ(read_all(folder / (name + ".mp4")).size(),
              parse_records(read(name + ".jsonl")).size());
  }
}

TEST_P(OnDevice, ASecondSignalEndsARunThatCannotComplete) {
  write_clip(folder / "a.mp4");
  ASSERT_EQ(mkfifo((folder / "unread").c_str(), 0600), 0);
  Process process(folder.path(), job({"a.mp4", "--out", "r.jsonl", "--out", "unread"}));
  ASSERT_TRUE(eventually([&] { return exists("r.jsonl"); }));
  ASSERT_TRUE(eventually([&] {
    process.signal(SIGINT);
    return process.has_ended();
  }));
  EXPECT_EQ(process.wait().status, -SIGINT);
}

TEST_P(OnDevice, AFullDiskOrAClosedPipeIsReportedAndLeavesWholeLines) {
  write_clip(folder / "a.mp4", plain_clip(0, 600, 64));
  const Outcome piped = run_in_shell(R"(set -o pipefail; "$@" | head -n 1)", {"a.mp4"});
  EXPECT_EQ(piped.status, 1);
  EXPECT_THAT(piped.err, HasSubstr("standard output: the reader closed the pipe"));

  // The limit on a file's size makes a write stop in the middle of a line, as a full disk does.
  const Outcome limited = run_in_shell(R"(ulimit -f 8; "$@")", {"a.mp4", "--out", "r.jsonl"});
  EXPECT_EQ(limited.status, 1);
  EXPECT_THAT(limited.err, HasSubstr("r.jsonl: File too large"));
  EXPECT_GT(parse_records(read("r.jsonl")).size(), 30);
}

TEST_P(OnDevice, MemoryDoesNotGrowWithAVideosLength) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer keeps freed memory";
#endif
  Clip clip = plain_clip(0, 12'000, 64);
  clip.encoder_options = "preset=ultrafast";
  write_clip(folder / "long.mkv", clip);
  const auto peak_bytes = [&](int frames) {
    // A longer video would otherwise be split over more NVDEC decoders, each with its own memory.
    run({"long.mkv", "--track", "--max-frames", std::to_string(frames), "--stats", "stats.json",
         "--set", "decoders=1"});
    const Json stats = Json::parse(read("stats.json"));
    EXPECT_EQ(stats["frames"], frames);
    return stats["peak_host_bytes"].get<std::int64_t>();
  };
  peak_bytes(8);  // A warm-up: the memory for compiling kernels would hide any growth.
  const std::int64_t early = peak_bytes(1000);
  EXPECT_LT(peak_bytes(12'000), early + (4 << 20));
}

TEST_P(OnDevice, InferTakesAndGivesNpy) {
  std::vector<float> pixels(3 * 32 * 32, 0.25F);
  std::fill_n(pixels.begin(), 32 * 32, 0.5F);
  write_npy(folder / "output_0.npy", Tensor::of({1, 3, 32, 32}, pixels));
  const Words infer = Words{"infer", "color.onnx", "--input", "images=output_0.npy"} + device();
  EXPECT_EQ(framejet(infer + Words{"--out", "."}).status, 2);

  const Outcome outcome = framejet(infer + Words{"--out", "new"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Tensor output = read_npy(folder / "new/output_0.npy");
  ASSERT_EQ(output.shape(), (Shape{1, 7, 21}));
  EXPECT_NEAR(output.values<float>()[4 * 21], 0.5, 1e-3);
  EXPECT_NEAR(output.values<float>()[5 * 21], 0.25, 1e-3);
}

TEST_P(OnDevice, BenchPrintsJson) {
  const Outcome outcome =
      framejet(Words{"bench", "color.onnx", "--json", "--seconds", "0.05"} + device());
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json result = Json::parse(outcome.out);
  EXPECT_GT(result["median_ms"], 0);
  EXPECT_GE(result["p99_ms"], result["median_ms"]);
  EXPECT_GT(result["build_seconds"], 0);
  EXPECT_EQ(result["layers"].empty(), !on_gpu());
}

TEST_P(OnDevice, ARealModelFindsTheBusAndItsPeople) {
  REQUIRE_ASSET("models/yolox_nano.onnx");
  REQUIRE_ASSET("images/bus.jpg");
  const Outcome outcome = framejet(Words{"run", asset("images/bus.jpg"), "--score", "0.4",
                                         "--model", asset("models/yolox_nano.onnx")} +
                                   device());
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json record = Json::parse(outcome.out);
  Words labels;
  for (const Json& object : record["objects"]) {
    labels.push_back(object["label"]);
  }
  EXPECT_THAT(labels, testing::UnorderedElementsAre("person", "person", "person", "bus"));
}

TEST_P(OnDevice, TheExampleCountsTracks) {
  FRAMEJET_SKIP_UNLESS(std::filesystem::exists(program("count_objects")),
                       "the example is not here");
  write_clip(folder / "a.mp4", plain_clip(2, 15));
  const Outcome outcome = call({program("count_objects"), "color.onnx", "a.mp4"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "15 frames\nblue: 1\n");
}

}  // namespace
}  // namespace framejet::test
